"""The names of keys, buttons and kinds of event in a `ti.ui.Window`."""

SHIFT, CTRL, ALT, CAPSLOCK = "Shift", "Control", "Alt", "CapsLock"
ESCAPE, RETURN, TAB, BACKSPACE, SPACE = "Escape", "Return", "Tab", "BackSpace", " "
UP, DOWN, LEFT, RIGHT = "Up", "Down", "Left", "Right"
LMB, MMB, RMB = "LMB", "MMB", "RMB"
PRESS, RELEASE = "Press", "Release"
