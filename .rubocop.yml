AllCops:
  TargetRubyVersion: 3.1
  NewCops: disable
  SuggestExtensions: false
  Exclude: ["tmp/**/*", "target/**/*", "pkg/**/*", "fuzz/**/*"]

Layout/LineLength:
  Max: 120

# A spec file is one long block.
Metrics/BlockLength:
  AllowedMethods: [describe, shared_examples]

Metrics/AbcSize:
  Max: 24

Metrics/ClassLength:
  Max: 120

Metrics/MethodLength:
  Max: 15

# The 2007 distribution named it so.
Naming/FileName:
  Exclude: [examples/hash-distinct.rb]

# m and k are the names in the literature and in the API.
Naming/MethodParameterName:
  AllowedNames: [op, m, k, id, io]

Style/StringLiterals:
  EnforcedStyle: double_quotes

Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes

Style/FormatStringToken:
  MaxUnannotatedPlaceholdersAllowed: 2

# Ruby 3.3.0 refuses an anonymous block that is passed on from inside another block.
Naming/BlockForwarding:
  Enabled: false
