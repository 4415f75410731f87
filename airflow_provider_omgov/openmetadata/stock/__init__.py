"""The process in which one of the SDK's workflows runs. Only `events` may be imported from outside it."""
