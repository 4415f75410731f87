"""All that the demo makes in OpenMetadata is named here, and starts with the prefix."""

PREFIX = "omgov_demo"
LAKE = f"{PREFIX}_lake"
FILES = f"{PREFIX}_files"
YOUR_FILES = f"{PREFIX}_your_files"
PIPELINES = f"{PREFIX}_airflow"
TEAM = f"{PREFIX}_contractors"
USER = f"{PREFIX}_contractor"
RULE_SET = f"{PREFIX}_rules"
OWNERS = f"{PREFIX}_transit"
DOMAIN = f"{PREFIX}_Transit"
TAG = f"{PREFIX}.Hidden"
DENIAL = f"{PREFIX}_Hidden_deny_"
"""How RestrictAccessOperator starts the names of that tag's policy and role."""

TRIPS_FILE = f'{FILES}.default.open-data."trips.csv"'
TRIPS = f"{LAKE}.default.transit.trips"
DEPOTS = f"{LAKE}.default.transit.depots"
TABLES = (TRIPS, DEPOTS, TRIPS_FILE, f'{FILES}.default.open-data."fares.csv"', f"{FILES}.default.open-data.stops")
