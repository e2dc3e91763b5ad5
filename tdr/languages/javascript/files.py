"""The files of JavaScript and TypeScript."""

from tdr.languages.language import Files

PLAIN_JAVASCRIPT = (".js", ".mjs", ".cjs")  # what Node runs as it is
JAVASCRIPT = (*PLAIN_JAVASCRIPT, ".jsx", ".ts", ".mts", ".cts", ".tsx")

FILES = Files(
    suffixes=JAVASCRIPT,
    interpreters={".js": ("node", "nodejs", "bun", "zx"), ".ts": ("tsx", "ts-node", "deno")},
    litter=("node_modules",),
    inline_tests=(r"import\.meta\.vitest",),
    definition_words=("class", "function", "export", "const", "let", "var"),
    generator_names=("package.json",),
    manifests=(
        "{package,package-lock,npm-shrinkwrap}.json",
        "yarn.lock",
        "bun.lock{,b}",
        "pnpm-{lock,workspace}.yaml",
    ),
    config=(
        ".npmrc",
        "tsconfig*.json",
        "biome.json{,c}",
        "{vite,vitest,jest,ava,nyc,eslint,xo,stryker,prettier,babel}.{config,conf,workspace,setup}.*",
        ".{eslintrc,eslintignore,prettierrc,prettierignore,mocharc,c8rc,nycrc}*",
        ".{taprc,babelrc,swcrc,xo-config,oxlintrc}*",
        "mocha.opts",
        "{turbo,nx,lerna}.json",
    ),
    tests=(
        "*{.,-}{test,spec}.{,c,m}{js,ts}{,x}",
        "test{,-*}.{,c,m}js",
        "*.snap",
        "*.{test-d,tst}.ts{,x}",
        "{__tests__,__snapshots__,__mocks__,__fixtures__}/**",
    ),
    test_modules=("*[._-]{test,spec}.{,c,m}{js,ts}{,x}", "test{,-*}.{,c,m}js"),
    run_unasked=("test/**", "test{,-*}.{,c,m}ts"),
    suite_names=("*[._]{test,spec}.{,c,m}{js,ts}{,x}",),
    generated=("*.min.js",),
    loose_json=("{tsconfig,jsconfig,deno,turbo,api-extractor}*",),
)
