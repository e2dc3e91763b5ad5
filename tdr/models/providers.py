"""Each provider's hosts, and the variables in which litellm looks for its key and for another address."""

import functools
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

import orjson

from tdr import hosts
from tdr.models import catalog, variables

# Providers with one key and fixed hosts: litellm's names, the hosts, and the key's variables if not NAME_API_KEY alone.
_HOSTED = """
    openai,custom_openai,text-completion-openai,aiohttp_openai api.openai.com,us.api.openai.com,eu.api.openai.com
    anthropic,anthropic_text api.anthropic.com ANTHROPIC_API_KEY,ANTHROPIC_AUTH_TOKEN
    gemini generativelanguage.googleapis.com GEMINI_API_KEY,GOOGLE_API_KEY,PALM_API_KEY
    ai21,ai21_chat api.ai21.com
    aiml api.aimlapi.com
    amazon_nova api.nova.amazon.com
    baseten inference.baseten.co
    bigmodel open.bigmodel.cn
    bytez api.bytez.com
    cerebras api.cerebras.ai
    clf_ai_gateway api.clfaigateway.dev
    codestral,text-completion-codestral codestral.mistral.ai
    cohere,cohere_chat api.cohere.com,api.cohere.ai COHERE_API_KEY,CO_API_KEY
    cometapi api.cometapi.com COMETAPI_KEY
    compactifai api.compactif.ai
    dashscope dashscope.aliyuncs.com,dashscope-intl.aliyuncs.com
    deepinfra api.deepinfra.com
    deepseek api.deepseek.com
    edenai api.edenai.run
    empower app.empower.dev
    featherless_ai api.featherless.ai FEATHERLESS_AI_API_KEY,FEATHERLESS_API_KEY
    fireworks_ai api.fireworks.ai FIREWORKS_API_KEY,FIREWORKS_AI_API_KEY,FIREWORKSAI_API_KEY,FIREWORKS_AI_TOKEN
    friendliai api.friendli.ai FRIENDLIAI_API_KEY,FRIENDLI_TOKEN
    galadriel api.galadriel.com
    github models.inference.ai.azure.com,models.github.ai
    groq api.groq.com
    hyperbolic api.hyperbolic.xyz
    inception,text-completion-inception api.inceptionlabs.ai
    lambda_ai api.lambda.ai LAMBDA_API_KEY
    maritalk chat.maritaca.ai
    meta_llama api.llama.com LLAMA_API_KEY
    minimax api.minimax.io,api.minimaxi.com
    mistral api.mistral.ai MISTRAL_API_KEY,MISTRAL_AZURE_API_KEY
    modelscope api-inference.modelscope.cn
    moonshot api.moonshot.ai,api.moonshot.cn
    morph api.morphllm.com
    nadir api.getnadir.com
    nebius api.studio.nebius.ai
    nlp_cloud api.nlpcloud.io
    novita api.novita.ai
    nscale inference.api.nscale.com
    nvidia_nim integrate.api.nvidia.com
    opencode_go opencode.ai OPENCODE_GO_API_KEY,OPENCODE_API_KEY
    openrouter openrouter.ai OPENROUTER_API_KEY,OR_API_KEY
    ovhcloud oai.endpoints.kepler.ai.cloud.ovh.net
    perplexity,perplexity_orchestrator api.perplexity.ai PERPLEXITYAI_API_KEY,PERPLEXITY_API_KEY
    qwen_ai_platform dashscope.aliyuncs.com QWEN_AI_PLATFORM_API_KEY,DASHSCOPE_API_KEY
    qwencloud dashscope-intl.aliyuncs.com QWENCLOUD_API_KEY,DASHSCOPE_API_KEY
    sambanova api.sambanova.ai
    tencent tokenhub-intl.tencentcloudmaas.com
    together_ai api.together.ai,api.together.xyz TOGETHERAI_API_KEY,TOGETHER_API_KEY,TOGETHER_AI_API_KEY
    v0 api.v0.dev
    vercel_ai_gateway ai-gateway.vercel.sh VERCEL_AI_GATEWAY_API_KEY,VERCEL_OIDC_TOKEN
    volcengine ark.cn-beijing.volces.com VOLCENGINE_API_KEY,ARK_API_KEY
    wandb api.inference.wandb.ai
    xai api.x.ai
    zai api.z.ai
"""
# Servers that users run themselves, and where litellm looks for each. With no address it would call OpenAI.
_SERVERS = {
    "hosted_vllm": "",
    "litellm_proxy": "",
    "lm_studio": "",
    "openai_like": "",
    "xinference": "",
    "llamafile": "http://127.0.0.1:8080",
    "lemonade": "http://localhost:8000",
    "docker_model_runner": "http://localhost:22088",
}
_AWS_REGION = r"[a-z]{2}(-[a-z]+)+-\d"


@dataclass(frozen=True, kw_only=True)
class Provider:
    names: tuple[str, ...]
    keys: tuple[str, ...]  # variables, the first of them the usual one
    bases: tuple[str, ...]  # variables that give it another address
    hosts: tuple[str, ...] = ()
    cloud: str = ""  # a pattern for its hosts, if it has one for each region or customer and logins other than a key
    server: str | None = None  # for a server that the user runs: its usual URL, or "" if it has none

    @property
    def needs_key(self) -> bool:
        return bool(self.hosts) and self.server is None

    @property
    def usual_variable(self) -> str | None:
        """The variable to name in a message that asks for its key."""
        return self.keys[0] if self.keys else None

    def variable_with_key(self) -> str | None:
        """The first of its key's variables that is set."""
        for name in self.keys:
            if variables.get(name):
                return name
        return None

    def owns(self, url: str) -> bool:
        """Whether the URL leads to this provider, over TLS, and every client would read it so."""
        endpoint = hosts.of_url(url)
        if not endpoint or endpoint.port != 443 or not re.match(r"(?i)https://[a-z0-9.:-]+([/?]|$)", url):
            return False
        return endpoint.host in self.hosts or bool(re.fullmatch(self.cloud, endpoint.host))


_OTHERS = (
    Provider(
        names=("ollama", "ollama_chat"),
        keys=("OLLAMA_API_KEY",),
        bases=("OLLAMA_API_BASE",),
        hosts=("ollama.com",),
        server="http://localhost:11434",
    ),
    Provider(
        names=("azure", "azure_text"),
        keys=("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"),
        bases=("AZURE_API_BASE",),
        cloud=r"[a-z0-9-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us)",
    ),
    Provider(
        names=("azure_ai",),
        keys=("AZURE_AI_API_KEY",),
        bases=("AZURE_AI_API_BASE",),
        cloud=r"[a-z0-9.-]+\.(openai|cognitiveservices|services\.ai|models\.ai)\.azure\.(com|us)",
    ),
    Provider(
        names=("bedrock",),
        keys=("AWS_BEARER_TOKEN_BEDROCK",),
        bases=("AWS_BEDROCK_RUNTIME_ENDPOINT",),
        cloud=rf"(vpce-[a-z0-9-]+\.)?bedrock(-agent)?(-runtime|-agentcore|-mantle)?(-fips)?\.{_AWS_REGION}"
        r"\.((vpce\.)?amazonaws\.com|api\.aws)",
    ),
    Provider(
        names=("vertex_ai", "vertex_ai_beta"),
        keys=(),
        bases=("VERTEXAI_API_BASE", "VERTEX_API_BASE"),
        cloud=r"([a-z0-9-]+-)?aiplatform(\.[a-z]+\.rep)?\.googleapis\.com",
    ),
    Provider(
        names=("databricks",),
        keys=("DATABRICKS_API_KEY",),
        bases=("DATABRICKS_API_BASE",),
        cloud=r"[a-z0-9.-]+\.(cloud\.databricks\.com|gcp\.databricks\.com|azuredatabricks\.net)",
    ),
)


def named(name: str) -> Provider:
    """The provider that litellm calls so. One that is not listed has no hosts, so no address counts as its own."""
    if name.startswith("vertex_ai-"):
        name = "vertex_ai"
    name = name.removesuffix("_converse")
    for provider in every():
        if name in provider.names:
            return provider
    return _with_usual_variables(name)


def owner(url: str) -> Provider | None:
    """The provider whose own address this is."""
    for provider in every():
        if provider.owns(url):
            return provider
    return None


@functools.cache
def every() -> tuple[Provider, ...]:
    hosted = []
    for row in _HOSTED.strip().splitlines():
        cells = [cell.split(",") for cell in row.split()]
        hosted.append(_hosted(*cells))
    servers = [_with_usual_variables(name, url) for name, url in _SERVERS.items()]
    return (*hosted, *_OTHERS, *servers, *_listed_by_litellm())


def _with_usual_variables(name: str, server: str | None = None) -> Provider:
    prefix = _prefix(name)
    return Provider(names=(name,), keys=(f"{prefix}_API_KEY",), bases=(f"{prefix}_API_BASE",), server=server)


def _hosted(names: list[str], addresses: list[str], keys: list[str] | None = None) -> Provider:
    prefix = _prefix(names[0])
    keys = keys or [f"{prefix}_API_KEY"]
    bases = [f"{prefix}_API_BASE", *(re.sub(r"(_API)?_(KEY|TOKEN)$", "_API_BASE", key) for key in keys)]
    if prefix == "OPENAI":
        bases.insert(0, "OPENAI_BASE_URL")
    elif prefix in ("ANTHROPIC", "COMETAPI"):
        bases.append(f"{prefix}_BASE_URL")
    return Provider(names=tuple(names), keys=tuple(keys), bases=tuple(dict.fromkeys(bases)), hosts=tuple(addresses))


def _listed_by_litellm() -> list[Provider]:
    """The many that differ from OpenAI only in these facts."""
    file = catalog.file("").parent / "llms/openai_like/providers.json"
    if not file.exists():
        return []
    found = []
    for name, facts in orjson.loads(file.read_bytes()).items():
        host = urlsplit(facts.get("base_url") or "").hostname
        keys = _listed(facts.get("api_key_env"))
        bases = _listed(facts.get("api_base_env"))
        if host and keys:
            found.append(Provider(names=(name,), keys=keys, bases=bases, hosts=(host,)))
    return found


def _listed(value: str | list[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def _prefix(name: str) -> str:
    return name.upper().replace("-", "_")
