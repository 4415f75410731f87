# What the platform team decides for everybody. Each domain has a file of its own.
name: platform
admin_conn_id: openmetadata_admin  # restrictions need an admin's token
# They also need a server setting that is off on a new server. This line turns it on:
# enable_search_access_control: true

sources:
  lake: {type: iceberg, conn_id: lakekeeper, exclude: ["scratch.*"], sample: true, profile: true, shards: 2}
  files: {type: files, uri: "s3://open-data/datasource/", conn_id: minio, encoding: [utf-8, cp949], sample: true}

classifications:
  Confidentiality:
    description: Who may be shown the data.
    exclusive: true
    tags: {Public: Anyone may see it., Secret: Only its owners may.}

glossaries:
  Business: terms.csv

rules:
  everything: {select: {service: [lake, files]}, tier: Tier3, priority: -1}
  email: {select: {service: [lake, files], column: "*email*"}, tags: [PII.Sensitive], propagate: true}
