# What a program that follows the manual of release 0.1.0 may use. Made by record.py.
defaults:
  CsvSource:
    service: (required)
    database: default
    include: []
    exclude: []
    uri: (required)
    conn_id: null
    folders: []
    encoding: null
    delimiter: null
    quote: null
    escape: null
    comment: null
    header_line: null
    unit_lines: null
    footer_lines: null
    pad_rows: false
    decimal: null
    column_names: []
    column_types: null
  Edge:
    source: (required)
    target: (required)
    columns: {}
    sql: null
  IcebergSource:
    service: (required)
    database: default
    include: []
    exclude: []
    conn_id: (required)
    owner_property: owner
  QualityTest:
    table: (required)
    test: (required)
    column: null
    parameters: {}
    name: null
    description: null
    warn: false
  Selector:
    service: (required)
    database: []
    schema: []
    table: []
    column: []
    exclude: []
    has_tag: null
  worker_pod:
    image: null
    cpu: null
    memory: null
    secrets: []
  operators.BulkTagOperator:
    select: (required)
    tags: (required)
    define: []
    replace: false
    prune: false
    openmetadata_conn_id: openmetadata_default
    dry_run: false
    only: null
    allow_empty: false
    ownership_mark: null
    approved_plan: null
  operators.ConsumeReportsOperator: {topic: (required), applications: (required), kafka_conn_id: kafka_default,
    dead_letter_topic: null, group_id: null, batch_size: 500, max_records: 20000, max_seconds: 600, max_backlog: 10000,
    wait_seconds: 3600, force: false, reject_held: false, openmetadata_conn_id: openmetadata_default,
    dry_run: false, only: null, allow_empty: false, ownership_mark: null, approved_plan: null}
  operators.CurateOperator:
    select: (required)
    owners: []
    domain: null
    tier: null
    properties: null
    overwrite: false
    prune: false
    openmetadata_conn_id: openmetadata_default
    dry_run: false
    only: null
    allow_empty: false
    ownership_mark: null
    approved_plan: null
  operators.EmitLineageOperator:
    edges: []
    file: null
    csv_options: null
    sql: null
    service: null
    database: default
    schema: null
    dialect: ansi
    events: null
    namespaces: null
    aws_conn_id: null
    prune: false
    openmetadata_conn_id: openmetadata_default
    dry_run: false
    only: null
    allow_empty: false
    ownership_mark: null
    approved_plan: null
  operators.GovernanceGateOperator:
    select: null
    tags: []
    require_owner: true
    require_passing_tests: true
    warn_only: false
    openmetadata_conn_id: openmetadata_default
    dry_run: false
    only: null
    allow_empty: false
    ownership_mark: null
    approved_plan: null
  operators.ImportGlossaryOperator: {glossary: (required), file: (required), aws_conn_id: null, former_name: null,
    csv_options: null, force: false, openmetadata_conn_id: openmetadata_default, dry_run: false, only: null,
    allow_empty: false, ownership_mark: null, approved_plan: null}
  operators.IngestTablesOperator:
    tags: []
    prune: false
    overwrite_descriptions: false
    allow_mass_deletion: false
    source: (required)
    shard: null
    force: false
    openmetadata_conn_id: openmetadata_default
    dry_run: false
    only: null
    allow_empty: false
    ownership_mark: null
    approved_plan: null
  operators.IngestionWorkflowOperator: {config: (required), file_conn_id: null, openmetadata_conn_id: openmetadata_default,
    dry_run: false, only: null, allow_empty: false, ownership_mark: null, approved_plan: null}
  operators.OwnerReportOperator:
    folder: (required)
    aws_conn_id: null
    select: null
    targets: null
    stale_days: 7
    smtp_conn_id: smtp_default
    mail_to: []
    mail_owners: false
    addresses: null
    mail_again: false
    keep_kpis: true
    force: false
    openmetadata_conn_id: openmetadata_default
    dry_run: false
    only: null
    allow_empty: false
    ownership_mark: null
    approved_plan: null
  operators.PreflightOperator:
    connections: []
    ca_files: []
    restricted_services: []
    generated_configs: null
    min_token_days: 14
    stock_workflows: false
    kubeconfig: null
    namespace: null
    pod_selector: null
    secrets: []
    hours: 24
    skip: []
    openmetadata_conn_id: openmetadata_default
    dry_run: false
    only: null
    allow_empty: false
    ownership_mark: null
    approved_plan: null
  operators.ProfileTablesOperator:
    quick: false
    sensitive_tags: []
    detect_sensitive: true
    source: (required)
    shard: null
    force: false
    openmetadata_conn_id: openmetadata_default
    dry_run: false
    only: null
    allow_empty: false
    ownership_mark: null
    approved_plan: null
  operators.PropagateTagsOperator:
    select: (required)
    tags: (required)
    sensitive_tags: []
    prune: false
    openmetadata_conn_id: openmetadata_default
    dry_run: false
    only: null
    allow_empty: false
    ownership_mark: null
    approved_plan: null
  operators.QualityTestsOperator:
    tests: []
    contract: null
    warn: []
    skip: []
    aws_conn_id: null
    sql_timeout: 300
    sql_memory: 512
    sensitive_tags: []
    detect_sensitive: true
    source: (required)
    shard: null
    force: false
    openmetadata_conn_id: openmetadata_default
    dry_run: false
    only: null
    allow_empty: false
    ownership_mark: null
    approved_plan: null
  operators.RestrictAccessOperator:
    select: (required)
    tag: (required)
    users: []
    teams: []
    policy: null
    role: null
    prune: false
    enable_search_access_control: false
    openmetadata_conn_id: openmetadata_default
    dry_run: false
    only: null
    allow_empty: false
    ownership_mark: null
    approved_plan: null
  operators.SampleDataOperator:
    rows: 50
    sensitive_tags: []
    detect_sensitive: true
    source: (required)
    shard: null
    force: false
    openmetadata_conn_id: openmetadata_default
    dry_run: false
    only: null
    allow_empty: false
    ownership_mark: null
    approved_plan: null
  operators.table_asset: {fqn: (required)}
  operators.many_tables_asset: {}
  hooks.OpenMetadataHook: {openmetadata_conn_id: openmetadata_default}
  hooks.OpenMetadataHook.get_conn: {}
  hooks.OpenMetadataHook.governance: {fqn: (required)}
  reporter.Reporter: {config: (required), topic: (required), application: (required), key: (required),
    timeout: 30}
  reporter.Reporter.table:
    fqn: (required)
    columns: (required)
    description: null
    primary_key: []
    view: false
    at: null
  reporter.Reporter.trend: {fqn: (required), rows: (required), bytes: null, files: null, partitions: null,
    at: null}
  reporter.Reporter.lineage: {edges: (required), at: null}
  reporter.Reporter.job:
    service: (required)
    name: (required)
    inputs: []
    outputs: []
    edges: []
    description: null
    url: null
    at: null
  hooks.IcebergCatalogHook: {iceberg_conn_id: iceberg_default}
  reporter.Edge:
    source: (required)
    target: (required)
    columns: {}
    sql: null
  callbacks.report_run: {context: (required), openmetadata_conn_id: openmetadata_default}
  notifiers.TierNotifier: {levels: (required), default: (required), unknown: null, timeout: 5, openmetadata_conn_id: openmetadata_default}
  sandbox.server.Sandbox: {port: 0, latency_ms: 0}
positional:
  Edge: [source, target, columns, sql]
  QualityTest: [table, test, column, parameters]
  operators.table_asset: [fqn]
  hooks.OpenMetadataHook: [openmetadata_conn_id]
  hooks.OpenMetadataHook.governance: [fqn]
  reporter.Reporter: [config]
  reporter.Reporter.table: [fqn, columns]
  reporter.Reporter.trend: [fqn]
  reporter.Reporter.lineage: [edges]
  reporter.Reporter.job: [service, name]
  hooks.IcebergCatalogHook: [iceberg_conn_id]
  reporter.Edge: [source, target, columns, sql]
  callbacks.report_run: [context, openmetadata_conn_id]
  sandbox.server.Sandbox: [port, latency_ms]
templated:
  BulkTagOperator: [allow_empty, approved_plan, define, dry_run, only, openmetadata_conn_id, ownership_mark,
    prune, replace, select, tags]
  ConsumeReportsOperator: [allow_empty, applications, approved_plan, batch_size, dead_letter_topic, dry_run,
    force, group_id, kafka_conn_id, max_backlog, max_records, max_seconds, only, openmetadata_conn_id,
    ownership_mark, reject_held, topic, wait_seconds]
  CurateOperator: [allow_empty, approved_plan, domain, dry_run, only, openmetadata_conn_id, overwrite,
    owners, ownership_mark, properties, prune, select, tier]
  EmitLineageOperator: [allow_empty, approved_plan, aws_conn_id, database, dialect, dry_run, edges, events,
    file, namespaces, only, openmetadata_conn_id, ownership_mark, prune, schema, service, sql]
  GovernanceGateOperator: [allow_empty, approved_plan, dry_run, only, openmetadata_conn_id, ownership_mark,
    select, tags, warn_only]
  ImportGlossaryOperator: [allow_empty, approved_plan, aws_conn_id, dry_run, file, force, former_name,
    glossary, only, openmetadata_conn_id, ownership_mark]
  IngestTablesOperator: [allow_empty, allow_mass_deletion, approved_plan, dry_run, force, only, openmetadata_conn_id,
    ownership_mark, prune, shard, source, tags]
  IngestionWorkflowOperator: [allow_empty, approved_plan, config, dry_run, file_conn_id, only, openmetadata_conn_id,
    ownership_mark]
  OwnerReportOperator: [addresses, allow_empty, approved_plan, aws_conn_id, dry_run, folder, force, keep_kpis,
    mail_again, mail_owners, mail_to, only, openmetadata_conn_id, ownership_mark, select, smtp_conn_id,
    stale_days, targets]
  PreflightOperator: [allow_empty, approved_plan, ca_files, connections, dry_run, generated_configs, hours,
    kubeconfig, min_token_days, namespace, only, openmetadata_conn_id, ownership_mark, pod_selector, restricted_services,
    secrets, skip, stock_workflows]
  ProfileTablesOperator: [allow_empty, approved_plan, dry_run, force, only, openmetadata_conn_id, ownership_mark,
    quick, sensitive_tags, shard, source]
  PropagateTagsOperator: [allow_empty, approved_plan, dry_run, only, openmetadata_conn_id, ownership_mark,
    prune, select, sensitive_tags, tags]
  QualityTestsOperator: [allow_empty, approved_plan, aws_conn_id, contract, dry_run, force, only, openmetadata_conn_id,
    ownership_mark, sensitive_tags, shard, skip, source, tests, warn]
  RestrictAccessOperator: [allow_empty, approved_plan, dry_run, only, openmetadata_conn_id, ownership_mark,
    policy, prune, role, select, tag, teams, users]
  SampleDataOperator: [allow_empty, approved_plan, dry_run, force, only, openmetadata_conn_id, ownership_mark,
    rows, sensitive_tags, shard, source]
assets: ['openmetadata://table/files.default.open-data.%22datasource%2F%EC%8A%B9%EC%B0%A8.csv%22', 'openmetadata://tables/many',
  omgov_changed_tables]
paths: [airflow_provider_omgov.reporter.DeliveryError, airflow_provider_omgov.reporter.RecordError, airflow_provider_omgov.transport.OpenMetadataTransport,
  airflow_provider_omgov.sandbox.pytest_plugin.omgov_sandbox, airflow_provider_omgov.sandbox.pytest_plugin.omgov_connection,
  airflow_provider_omgov.hooks.openmetadata.OpenMetadataHook, airflow_provider_omgov.hooks.iceberg.IcebergCatalogHook,
  airflow_provider_omgov.operators.link.OpenMetadataLink]
provider:
  hooks: {omgov: airflow_provider_omgov.hooks.openmetadata.OpenMetadataHook, omgov_iceberg: airflow_provider_omgov.hooks.iceberg.IcebergCatalogHook}
  extra-links: [airflow_provider_omgov.operators.link.OpenMetadataLink]
  link: [OpenMetadata, _link_OpenMetadataLink]
  notifications: [airflow_provider_omgov.notifiers.TierNotifier]
  entry-points: [console_scripts omgov, apache_airflow_provider provider_info, airflow.plugins omgov,
    pytest11 omgov]
