"""`omgov verify`: runs the main jobs on a server under throwaway names, and reads back what they did."""
