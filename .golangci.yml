version: "2"
run:
  build-tags: [e2e]
  timeout: 30m
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nilerr, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    depguard:
      rules:
        no-io:
          list-mode: strict
          files:
            - "**/internal/diagnose/*.go"
            - "**/internal/repair/plan/*.go"
            - "**/internal/noderole/*.go"
            - "**/internal/state/*.go"
            - "**/internal/schedule/*.go"
            - "**/internal/progress/*.go"
            - "**/internal/result/*.go"
            - "**/internal/diagnose/netpath/*.go"
            - "**/internal/snapshot/*.go"
            - "**/internal/finding/*.go"
            - "**/internal/snapshot/trust/*.go"
            - "!$test"
          allow:
            - cmp
            - crypto/sha256
            - encoding/hex
            - encoding/json
            - errors
            - fmt
            - iter
            - maps
            - math
            - net/netip
            - net/url
            - regexp
            - slices
            - strconv
            - strings
            - sync
            - time
            - unicode
            - github.com/nodemedic/nodemedic/internal/arn
            - github.com/nodemedic/nodemedic/internal/config
            - github.com/nodemedic/nodemedic/internal/event
            - github.com/nodemedic/nodemedic/internal/finding
            - github.com/nodemedic/nodemedic/internal/state
            - github.com/nodemedic/nodemedic/internal/diagnose/netpath
            - github.com/nodemedic/nodemedic/internal/quote
            - github.com/nodemedic/nodemedic/internal/result
            - github.com/nodemedic/nodemedic/internal/snapshot
            - github.com/nodemedic/nodemedic/internal/snapshot/trust
            - github.com/nodemedic/nodemedic/internal/snapshot/userdata
            - github.com/nodemedic/nodemedic/internal/noderole
            - github.com/nodemedic/nodemedic/internal/schedule
            - github.com/nodemedic/nodemedic/internal/timing
            - github.com/nodemedic/nodemedic/internal/progress
            - github.com/nodemedic/nodemedic/internal/snapshot/bootlog
        function:
          files:
            - "**/lambda/*.go"
            - "**/internal/**"
            - "!**/infra/**"
            - "!**/internal/{fakeaws,cli,testkit,forecast,tfplan}/**"
            - "!$test"
          deny:
            - {pkg: github.com/nodemedic/nodemedic/internal/fakeaws, desc: it stays out of the function}
            - {pkg: github.com/nodemedic/nodemedic/internal/cli, desc: it stays out of the function}
            - {pkg: github.com/nodemedic/nodemedic/internal/forecast, desc: it stays out of the function}
            - {pkg: github.com/nodemedic/nodemedic/internal/tfplan, desc: it stays out of the function}
            - {pkg: github.com/nodemedic/nodemedic/internal/testkit, desc: it stays out of the function}
            - {pkg: github.com/nodemedic/nodemedic/infra, desc: it stays out of the function}
            - {pkg: github.com/aws/aws-cdk-go, desc: it stays out of the function}
            - {pkg: github.com/spf13/cobra, desc: it stays out of the function}
            - {pkg: k8s.io, desc: it stays out of the function}
            - {pkg: text/template, desc: it stays out of the function}
        collect:
          files: ["**/internal/collect/*.go", "!$test"]
          deny:
            - {pkg: github.com/nodemedic/nodemedic/internal/diagnose, desc: it is a later stage}
            - {pkg: github.com/nodemedic/nodemedic/internal/repair/plan, desc: it is a later stage}
            - {pkg: github.com/nodemedic/nodemedic/internal/repair/apply, desc: it is a later stage}
            - {pkg: github.com/nodemedic/nodemedic/internal/state/store, desc: it is a later stage}
            - {pkg: github.com/nodemedic/nodemedic/internal/notify, desc: it is a later stage}
            - {pkg: github.com/nodemedic/nodemedic/internal/cli/render, desc: it is a later stage}
        restore:
          files: ["**/internal/{repair/apply,state/store}/*.go", "!$test"]
          deny:
            - {pkg: github.com/nodemedic/nodemedic/internal/diagnose, desc: writes follow from the plan alone}
            - {pkg: github.com/nodemedic/nodemedic/internal/notify, desc: writes follow from the plan alone}
            - {pkg: github.com/nodemedic/nodemedic/internal/cli/render, desc: writes follow from the plan alone}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
