"""Tables in files. Nothing is dropped or guessed in silence: a doubt is a ValueError."""
