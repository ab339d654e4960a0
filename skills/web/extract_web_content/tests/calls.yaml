name: refuses what is not a web address
turns:
  - call: {skill: extract_web_content, arguments: {url: "file:///no-such-folder/page.html"}}
    expect:
      calls: [{skill: extract_web_content, error_code: PARAM_ERROR}]
  - call: {skill: extract_web_content, arguments: {url: page.html}}
    expect:
      calls: [{skill: extract_web_content, error_code: PARAM_ERROR}]
  - call: {skill: extract_web_content, arguments: {}}
    expect:
      calls: [{skill: extract_web_content, error_code: MISSING_REQUIRED_PARAMETER}]
