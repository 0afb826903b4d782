"""The names of the moves that users make in every domain."""

YES, NO, ANOTHER, DOUBT = "yes", "no", "another", "doubt"
QUESTION, CORRECTION, OTHER = "question", "correction", "other"
NEVER_MIND, START_OVER, REPEAT = "never_mind", "start_over", "repeat"
HELP, PERSON = "help", "person"
HELLO, THANKS, GOODBYE = "hello", "thanks", "goodbye"

REFUSALS = (NO, ANOTHER)
COURTESIES = (HELLO, THANKS, GOODBYE)
ABOUT_THE_DIALOG = (DOUBT, NEVER_MIND, START_OVER, REPEAT, HELP, PERSON)
# These say all that they mean without a value.
BARE = (YES, *REFUSALS, *COURTESIES, *ABOUT_THE_DIALOG)
MOVES = (*BARE, QUESTION, CORRECTION, OTHER)
