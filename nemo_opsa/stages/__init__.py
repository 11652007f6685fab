"""The stages. Each reads and writes only the run folder, so each can run in a process of its own."""
