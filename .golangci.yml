version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nilerr, noctx, nolintlint, revive, unconvert, unparam, usetesting, wastedassign]
  settings:
    misspell:
      ignore-rules: [cancelled]
    # Imports only go down the table in docs/architecture.md, and never along a row.
    depguard:
      rules:
        client-library:
          files: ["!**/internal/node/*", "!**/internal/testbed/*", "!$test"]
          deny: [{pkg: github.com/redis/go-redis, desc: only internal/node speaks to servers}]
        output-libraries:
          files: ["!**/internal/ui/*"]
          deny:
            - {pkg: github.com/olekukonko/tablewriter, desc: only internal/ui prints}
            - {pkg: github.com/schollz/progressbar, desc: only internal/ui prints}
        verbs:
          files: ["**/{create,check,fix,reshard,rebalance}/*", "**/internal/{addnode,delnode,failover,apply,call,backup,importer}/*", "!$test"]
          list-mode: lax
          deny: &project [{pkg: github.com/ctl/ctl, desc: that package is not below this one}]
          allow:
            - github.com/ctl/ctl/internal/migrate
            - &destination github.com/ctl/ctl/internal/destination
            - &ledger github.com/ctl/ctl/internal/ledger
            - &admin github.com/ctl/ctl/internal/admin
            - &usage github.com/ctl/ctl/internal/usage
            - &rescue github.com/ctl/ctl/internal/rescue
            - &discover github.com/ctl/ctl/internal/discover
            - &node github.com/ctl/ctl/internal/node
            - &guard github.com/ctl/ctl/internal/guard
            - &plan github.com/ctl/ctl/internal/plan
            - &health github.com/ctl/ctl/internal/health
            - &placement github.com/ctl/ctl/internal/placement
            - &topology github.com/ctl/ctl/internal/topology
            - &slot github.com/ctl/ctl/internal/slot
            - &pace github.com/ctl/ctl/internal/pace
            - &wait github.com/ctl/ctl/internal/wait
            - &disk github.com/ctl/ctl/internal/disk
            - &text github.com/ctl/ctl/internal/text
            - &failure github.com/ctl/ctl/internal/failure
        planners:
          files: &planners ["**/plan.go", "**/check/judge.go", "**/{reshard,rebalance}/*", "**/internal/{guard,plan,health,placement,topology,slot}/*", "!$test"]
          list-mode: lax
          deny: *project
          allow: [*plan, *health, *placement, *topology, *slot, *text, *failure]
        ui:
          files: ["**/internal/ui/*", "!$test"]
          deny: [{pkg: github.com/ctl/ctl/cmd, desc: that package is not below this one}]
        migrate:
          files: ["**/internal/migrate/*", "!$test"]
          list-mode: lax
          deny: *project
          allow: [*destination, *ledger, *admin, *usage, *rescue, *discover, *node, *guard, *plan, *health, *topology, *slot, *pace, *wait, *text, *failure]
        admin-usage-and-rescue:
          files: ["**/internal/{admin,usage,rescue}/*", "!$test"]
          list-mode: lax
          deny: *project
          allow: [*discover, *node, *plan, *topology, *slot, *pace, *wait, *disk, *text, *failure]
        discover:
          files: ["**/internal/discover/*", "!$test"]
          list-mode: lax
          deny: *project
          allow: [*node, *health, *topology, *slot, *wait, *text, *failure]
        node-and-planners:
          files: ["**/internal/{node,plan,health,placement}/*", "!$test"]
          list-mode: lax
          deny: *project
          allow: [*topology, *slot, *text, *failure]
        topology:
          files: ["**/internal/topology/*", "!$test"]
          list-mode: lax
          deny: *project
          allow: [*slot, *text, *failure]
        leaves:
          files: ["**/internal/{slot,pace,wait,disk,text,failure}/*", "!$test"]
          deny: *project
        no-io:
          files: *planners
          deny:
            - {pkg: os, desc: planners do no I/O}
            - {pkg: context, desc: planners do no I/O}
            - {pkg: math/rand, desc: equal snapshots give equal plans}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
