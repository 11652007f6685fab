"""From conversations to token ids and back: surgery, rendering and alignment."""
