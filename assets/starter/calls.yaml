name: counts words
turns:
  - call: {skill: SKILL_NAME, arguments: {text: one two three}}
    expect:
      calls: [{skill: SKILL_NAME, status: success, data: {words: 3}}]
