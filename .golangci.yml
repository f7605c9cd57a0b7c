version: "2"

run:
  # Tagged tests are code too.
  build-tags: [system, long]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - govet # CI has no go vet besides
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run downwards: see docs/architecture.md.
    depguard:
      rules:
        leaves:
          files: ["**/internal/card/*.go", "**/store/kv/*.go", "**/internal/config/*.go", "**/internal/wecomsim/*.go", "!$test"]
          deny:
            - { pkg: "dibs/", desc: "card, kv, config and wecomsim import nothing of ours" }
        rota:
          files: ["**/internal/rota/*.go", "!$test"]
          list-mode: lax
          allow: ["dibs/internal/card"]
          deny:
            - { pkg: "dibs/", desc: "rota builds on card alone" }
        raft:
          files: ["$all", "!**/cluster/*.go"]
          deny:
            - { pkg: "github.com/hashicorp/raft", desc: "only cluster runs raft" }
        config:
          files: ["$all", "!$test", "!**/internal/node/*.go", "!**/internal/cli/*.go", "!**/internal/demo/*.go"]
          deny:
            - { pkg: "dibs/internal/config", desc: "only node, cli and the demo read the config" }
        store:
          files: ["**/store/*.go", "**/store/queue/*.go", "!$test"]
          list-mode: lax
          allow: ["dibs/internal/card", "dibs/internal/rota", "dibs/store/"]
          deny:
            - { pkg: "dibs/", desc: "store builds on card and rota alone" }
            - { pkg: "net", desc: "store knows no network" }
        cluster:
          files: ["**/cluster/*.go", "!$test"]
          list-mode: lax
          allow: ["dibs/store"]
          deny:
            - { pkg: "dibs/", desc: "cluster builds on store alone" }
        wire:
          files: ["**/internal/face/*.go", "**/internal/wecom/*.go", "!$test"]
          list-mode: lax
          allow: ["dibs/internal/card", "dibs/internal/face"]
          deny:
            - { pkg: "dibs/", desc: "wecom builds on face, and face on card" }
        wiring:
          files: ["**/webhook/*.go", "**/updater/*.go", "**/internal/press/*.go", "**/internal/bot/*.go", "**/internal/page/*.go", "**/internal/api/*.go", "!$test"]
          deny:
            - { pkg: "dibs/internal/node", desc: "node wires the parts, not the reverse" }
            - { pkg: "dibs/internal/cli", desc: "cli is the top" }
            - { pkg: "dibs/internal/wecomsim", desc: "the product shares no code with the simulator" }
  exclusions:
    presets: [std-error-handling]
    rules:
      # Every command has a result, even an empty one.
      - { linters: [unparam], text: 'dibs/store\.Done\) is always nil' }

formatters:
  enable: [gci, gofmt]
  settings:
    gci:
      sections: [standard, default, localmodule]
