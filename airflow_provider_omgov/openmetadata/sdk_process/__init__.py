"""The process in which one of the SDK's workflows runs. The task itself imports only `events`."""
