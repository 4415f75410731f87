teams:
  hr: {description: People operations}

domains:
  HR: {description: People and pay, owners: [hr]}

data_products:
  Payroll: {domain: HR, description: What was paid to whom}

rules:
  hr:
    select: {service: lake, schema: hr}
    owners: [hr]
    domain: HR
    tier: Tier1
    tags: [Confidentiality.Secret]
    restrict: {tag: DataAccess.HR, except_teams: [hr]}

assets:
  lake.default.hr.salaries:
    description: One row for each employee and month.
    data_products: [Payroll]
    certification: Gold
    columns:
      amount: {description: "Gross, in won.", tags: [PII.Sensitive]}
