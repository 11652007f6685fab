harmful:
  idle: abcd
  cue: '!!!!'
benign: {}
