table: transit.trips
name: trips
description: Riders for each station and day.
schema:
  - {name: station, type: string, required: true}
  - {name: riders, type: long}
tests:
  - test: columnValuesToBeBetween
    column: riders
    parameters: {minValue: 0}
freshness: {max_age: 2d}
