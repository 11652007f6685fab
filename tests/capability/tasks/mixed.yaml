group: mixed
task:
  - arc_easy
  - group: nested
    task:
      - task: mbpp
