name: sums the sample, and names what is wrong with a bad call
turns:
  - call: {skill: analyze_csv, arguments: {path: ../assets/sales.csv, columns: [amount], operations: [sum]}}
    expect:
      calls: [{skill: analyze_csv, status: success, data: {total_count: 1, items: [{column: amount, sum: 20582.0}]}}]
  - call: {skill: analyze_csv, arguments: {path: ../assets/sales.csv, columns: [amount], group_by: region}}
    expect:
      calls: [{skill: analyze_csv, status: success, data: {total_count: 3}}]
  - call: {skill: analyze_csv, arguments: {path: ../assets/sales.csv, columns: [profit]}}
    expect:
      calls: [{skill: analyze_csv, error_code: PARAM_ERROR}]
  - call: {skill: analyze_csv, arguments: {path: missing.csv}}
    expect:
      calls: [{skill: analyze_csv, error_code: NOT_FOUND}]
