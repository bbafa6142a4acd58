version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    depguard:
      # The rooms of mcpkit/internal import only downward; see CONTRIBUTING.md.
      rules:
        guards:
          files: ["**/auth/*.go", "**/ratelimit/*.go", "**/envelope/**", "**/errboundary/*.go", "!$test"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit}]
        extensions:
          files: ["**/mcpkit/{apps,skills}/*.go"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit/internal}]
        leaves:
          files: ["**/mcpkit/internal/**", "!**/mcpkit/internal/{transport,dispatch,tasks,sdkhost,sdkserver,pipeline,hub,catalog,result,request,gate}/**"]
          deny:
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/transport
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/dispatch
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/sdkhost
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/sdkserver
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/tasks
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/pipeline
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/hub
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/catalog
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/result
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/request
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/gate
        beneath-transport:
          files: ["**/mcpkit/internal/{dispatch,tasks,sdkhost,sdkserver,pipeline,hub,catalog,result,request,gate}/*.go"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit/internal/transport}]
        beneath-dispatch:
          files: ["**/mcpkit/internal/{tasks,sdkhost,sdkserver,pipeline,hub,catalog,result,request,gate}/*.go"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit/internal/dispatch}]
        beneath-tasks:
          files: ["**/mcpkit/internal/{sdkhost,sdkserver,pipeline,hub,catalog,result,request,gate}/*.go"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit/internal/tasks}]
        beneath-sdkhost:
          files: ["**/mcpkit/internal/{sdkserver,pipeline,hub,catalog,result,request,gate}/*.go"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit/internal/sdkhost}]
        beneath-sdkserver:
          files: ["**/mcpkit/internal/{pipeline,hub,catalog,result,request,gate}/*.go"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit/internal/sdkserver}]
        beneath-pipeline:
          files: ["**/mcpkit/internal/{hub,catalog,result,request,gate}/*.go"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit/internal/pipeline}]
        beneath-hub:
          files: ["**/mcpkit/internal/{catalog,result,request,gate}/*.go"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit/internal/hub}]
        beneath-catalog:
          files: ["**/mcpkit/internal/{result,request,gate}/*.go"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit/internal/catalog}]
        beneath-result:
          files: ["**/mcpkit/internal/{request,gate}/*.go"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit/internal/result}]
        beneath-request:
          files: ["**/mcpkit/internal/{gate}/*.go"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit/internal/request}]
        beneath-outgoing:
          files: ["**/mcpkit/internal/**", "!**/mcpkit/internal/{transport,dispatch,tasks,sdkhost,sdkserver,pipeline,hub,catalog,result,request,gate,outgoing}/**"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit/internal/outgoing}]
        beneath-addons:
          files: ["**/mcpkit/internal/**", "!**/mcpkit/internal/{transport,dispatch,tasks,sdkhost,sdkserver,pipeline,hub,catalog,result,request,gate,outgoing,website,addon,vault}/**"]
          deny:
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/website
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/addon
            - pkg: github.com/mcpkit/mcpkit/mcpkit/internal/vault
        beneath-mcpkit:
          files: ["**/mcpkit/internal/**", "!$test"]
          deny: [{pkg: github.com/mcpkit/mcpkit/mcpkit$}]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: var-naming
        - name: indent-error-flow
        - name: receiver-naming
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Revision 2026-07-28 deprecates logging, roots and sampling, which clients still use.
      - linters: [staticcheck]
        text: "SA1019: .*(SEP-2577|deprecated as of protocol version|Use Capabilities instead)"
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable:
    - gofmt
