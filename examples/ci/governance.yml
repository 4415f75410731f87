# Copy to .github/workflows/. docs/guides/review-a-change.md, "In CI", says what to set up.
name: Governance

on:
  pull_request: # never pull_request_target, which would hand the secrets to a fork
    paths: ["governance/**"]
  push:
    branches: [main]
    paths: ["governance/**"]
  workflow_dispatch:
    inputs:
      fingerprint:
        description: The fingerprint of the plan that you approve
        required: true

permissions:
  contents: read

defaults:
  run:
    shell: bash

# Values reach a shell only as variables, never as text put into its script.
env:
  RULES: governance
  OMGOV_GIT: ${{ vars.OMGOV_GIT }} # the provider's repository
  OMGOV_COMMIT: ${{ vars.OMGOV_COMMIT }} # the commit of it that your Airflow runs

jobs:
  validate: # has no secrets, so it runs for forks too
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - &checkout
        uses: actions/checkout@v4
        with: {persist-credentials: false}
      - &python
        uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - &install
        name: Install
        run: |
          git clone --quiet -- "$OMGOV_GIT" "$RUNNER_TEMP/omgov"
          cd "$RUNNER_TEMP/omgov"
          git checkout --quiet --detach "$OMGOV_COMMIT"
          pip install --quiet -c constraints/airflow-3.3.txt .
      - name: Validate
        run: omgov validate "$RULES"

  plan:
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    needs: validate
    runs-on: ubuntu-latest # or a runner that can reach OpenMetadata and your sources
    environment: catalog-read
    concurrency: {group: "governance-plan-${{ github.event.pull_request.number }}", cancel-in-progress: true}
    permissions: {contents: read, pull-requests: write}
    steps:
      - *checkout
      - *python
      - *install
      - name: Plan
        env: # add one for each conn_id of your sources; never an admin's, as any branch can read these
          AIRFLOW_CONN_OPENMETADATA_DEFAULT: ${{ secrets.AIRFLOW_CONN_OPENMETADATA_DEFAULT }}
        run: | # 2 means that there are changes
          omgov plan "$RULES" --without-admin --format markdown > "$RUNNER_TEMP/plan.md" || [ $? -eq 2 ]
      - name: Comment
        if: ${{ !cancelled() }} # errors are worth a comment too
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          [ -s "$RUNNER_TEMP/plan.md" ] || exit 0
          gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md" --edit-last --create-if-none

  # A plan that needs approval fails here, and writes nothing. To approve it, read the run's summary, and start this
  # workflow by hand with the fingerprint.
  apply:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    environment: catalog-write
    concurrency: {group: governance-apply, cancel-in-progress: false}
    steps:
      - uses: actions/checkout@v4
        with: {ref: main, persist-credentials: false} # a run that is repeated must not bring old rules back
      - *python
      - *install
      - name: Apply
        env: # add those of your sources, and that of admin_conn_id if the rules name one
          AIRFLOW_CONN_OPENMETADATA_DEFAULT: ${{ secrets.AIRFLOW_CONN_OPENMETADATA_DEFAULT }}
          FINGERPRINT: ${{ inputs.fingerprint }}
        run: |
          omgov apply "$RULES" ${FINGERPRINT:+"--plan=$FINGERPRINT"} --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
