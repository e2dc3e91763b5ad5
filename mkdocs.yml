site_name: TDR
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another site
extra_css: [site.css]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start here: index.md
  - Tutorial: tutorial.md
  - How to:
      - Run a night: how-to/run-a-night.md
      - Answer a question: how-to/answer-a-question.md
      - Choose models: how-to/choose-models.md
      - Use my subscription agent: how-to/use-a-subscription-agent.md
      - Give the tests what they need: how-to/set-up-tests.md
      - Use a database in tests: how-to/database-in-tests.md
      - Get notified: how-to/get-notified.md
      - Use TDR from a chat: how-to/use-from-a-chat.md
      - Queue GitHub issues: how-to/queue-github-issues.md
      - Verify pull requests: how-to/verify-pull-requests.md
      - Compare models or prompts: how-to/compare-models.md
      - Run on several machines: how-to/run-a-cluster.md
      - Something went wrong: how-to/something-went-wrong.md
  - Understand:
      - Why "accepted" can be trusted: why-accepted.md
      - Security: security.md
      - Glossary: glossary.md
  - "Reference: using TDR":
      - Commands: reference/commands.md
      - Settings: reference/settings.md
      - Models: reference/models.md
      - Task files: reference/task-files.md
      - The home: reference/home.md
      - The morning page: reference/web.md
      - MCP server: reference/mcp.md
      - Python API: reference/api.md
      - Eval suites: reference/eval.md
  - "Reference: how a task runs":
      - The planner: reference/planner.md
      - Flows: reference/flows.md
      - Approvals: reference/approvals.md
      - The queue: reference/queue.md
      - Landing and merging: reference/landing.md
      - Cluster: reference/cluster.md
  - "Reference: the verifier":
      - Verdicts and EVIDENCE: reference/verifier.md
      - Layers: reference/layers.md
      - Edits of old tests: reference/edited-tests.md
      - Mutation: reference/mutation.md
      - Python: reference/python.md
      - JavaScript and TypeScript: reference/javascript.md
      - JavaScript installs and workspaces: reference/javascript-projects.md
      - Go: reference/go.md
      - Rust: reference/rust.md
      - Java: reference/java.md
      - Subfolders and monorepos: reference/monorepos.md
      - Test environments: reference/environments.md
      - Files: reference/files.md
  - "Reference: models":
      - Providers: reference/providers.md
      - Agent CLIs: reference/agents.md
      - Budgets: reference/budgets.md
      - Outages and rate limits: reference/outages.md
  - "Reference: safety and figures":
      - The sandbox: reference/sandbox.md
      - The network: reference/network.md
      - The command scan: reference/scan.md
      - Secrets: reference/secrets.md
      - Trust: reference/trust.md
      - Limits: reference/limits.md
      - Benchmarks: reference/benchmarks.md
