import sys
from pathlib import Path

from nemo_opsa.console import show_log
from nemo_opsa.stages.isolation import serve

show_log()
sys.exit(serve(sys.argv[1], Path(sys.argv[2])))
