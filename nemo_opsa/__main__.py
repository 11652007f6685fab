from nemo_opsa.cli import main

main()
