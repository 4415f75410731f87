teams:
  transit: {description: Runs the subway}

domains:
  Transit: {description: Stations and their riders, owners: [transit]}

rules:
  transit:
    select: {service: lake, schema: transit}
    owners: [transit]
    domain: Transit
    tags: [Confidentiality.Public]

assets:
  lake.default.transit.trips:
    columns:
      riders: {tags: [Business.Ridership]}

edges:
  - source: files.default.open-data."datasource/trips.csv"
    target: lake.default.transit.trips
    columns: {riders: [승차]}

tests:
  - source: lake
    table: transit.trips
    test: columnValuesToBeBetween
    column: riders
    parameters: {minValue: 0}
