site_name: airflow-provider-omgov
site_description: Govern an OpenMetadata catalog from Airflow and git.
hooks: [manual/hooks.py]
extra_css: [assets/manual.css]

# The site loads nothing from another host. Web fonts and `repo_url` would.
theme:
  name: material
  font: false
  palette: {primary: deep purple, accent: deep purple}
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

plugins:
  - search:
      separator: '[\s\-,:!=\[\]()"`/]+|\.(?!\d)'  # finds `sensitive_tags` in `sensitive_tags=[…]`

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - sane_lists
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors that GitHub makes

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /repository/

nav:
  - Home: index.md
  - Start:
      - tutorial.md
      - demo.md
      - installing.md
      - deploying.md
      - connections.md
      - preflight.md
      - verify.md
  - Guides:
      - guides/review-a-change.md
      - guides/hide-data.md
      - guides/undo-a-run.md
      - guides/staging-to-production.md
      - guides/move-from-connectors.md
      - guides/catalog-dbt.md
      - guides/add-a-format.md
      - guides/upgrade.md
      - guides/uninstall.md
  - Run it:
      - rules.md
      - command-line.md
      - operators.md
      - connector.md
      - sandbox.md
  - Tables:
      - ingestion.md
      - iceberg-catalogs.md
      - files.md
      - file-formats.md
      - stock-workflows.md
      - reporting.md
  - Rows:
      - samples.md
      - profiles.md
      - quality.md
      - contracts.md
      - engines.md
  - Governance:
      - curation.md
      - organization.md
      - glossaries.md
      - lineage.md
      - risk.md
      - claims.md
  - Day two:
      - runs.md
      - alerts.md
      - owner-reports.md
      - troubleshooting.md
  - Reference:
      - reference/operators.md
      - reference/sources.md
      - reference/rules.md
      - reference/commands.md
      - reference/python.md
      - versions.md
      - repository/CHANGELOG.md
  - How it works:
      - architecture.md
      - state.md
      - faults.md
      - benchmark.md
