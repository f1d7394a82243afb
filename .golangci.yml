version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nilerr, noctx, nolintlint, revive, unconvert, unparam, usetesting, wastedassign]
  settings:
    misspell:
      ignore-rules: [cancelled]
    # Imports only go down the table in docs/architecture.md.
    depguard:
      rules:
        client-library:
          files: ["!**/internal/server/node/*", "!**/internal/dev/**", "!$test"]
          deny: [{pkg: github.com/redis/go-redis, desc: only internal/server/node speaks to servers}]
        output-libraries:
          files: ["!**/internal/ui/*"]
          deny:
            - {pkg: github.com/olekukonko/tablewriter, desc: only internal/ui prints}
            - {pkg: github.com/schollz/progressbar, desc: only internal/ui prints}
        product:
          files: ["!**/internal/dev/**", "!$test"]
          deny: [{pkg: github.com/ctl/ctl/internal/dev, desc: that is only for development}]
        ui:
          files: ["**/internal/ui/*", "!$test"]
          deny: [&cmd {pkg: github.com/ctl/ctl/cmd, desc: that package is not below this one}]
        verbs:
          files: ["**/{create,check,fix,reshard,rebalance}/*", "**/internal/verb/**", "!$test"]
          deny: [*cmd, {pkg: github.com/ctl/ctl/internal/ui, desc: a verb returns a report and prints nothing}]
        operation:
          files: ["**/internal/operation/*", "!$test"]
          list-mode: lax
          deny: &project [{pkg: github.com/ctl/ctl, desc: that package is not below this one}]
          allow:
            - &migrate github.com/ctl/ctl/internal/migrate
            - &server github.com/ctl/ctl/internal/server
            - &system github.com/ctl/ctl/internal/system
            - &model github.com/ctl/ctl/internal/model
        moving-keys:
          files: ["**/internal/{migrate,transfer}/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [*migrate, github.com/ctl/ctl/internal/transfer, *server, *system, *model]
        server:
          files: ["**/internal/server/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [*server, *system, *model]
        system:
          files: ["**/internal/system/**", "!$test"]
          deny: *project
        pure:
          files: &pure ["**/internal/model/**", "**/plan*.go", "**/check/judge.go", "**/rebalance/{byload,weights}.go", "!$test"]
          list-mode: lax
          deny: *project
          allow: [*model]
        no-io:
          files: *pure
          deny:
            - {pkg: os, desc: pure code does no I/O}
            - {pkg: context, desc: pure code does no I/O}
            - {pkg: math/rand, desc: equal snapshots give equal plans}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
