package redact

// A token is a provider's format: a fixed prefix, then at least so many characters of an alphabet.
// The lengths are below the real ones where the prefix is distinctive, so that a token cut short is hidden too.
type token struct {
	family   string
	prefixes string
	body     alphabet
	min      int
	boundary boundary
}

// A boundary says what else must hold before text is taken for a token.
type boundary int

const (
	anywhere   boundary = iota // the prefix is distinctive even when glued to other text
	wordStart                  // the prefix must start a word
	randomBody                 // and the body must not read as words
	exactly                    // the token must be a whole word of just that length
	within                     // the "prefix" is a mark inside the token
)

var tokens = []token{
	// Code hosting and CI.
	{"GitHub", "ghp_ gho_ ghu_ ghs_ ghr_", alnum, 16, anywhere},
	{"GitHub fine-grained", "github_pat_", identifier, 22, anywhere},
	{"GitLab", "glpat- gldt- glrt- glrtr- glptt- glcbt- glft- glimt- gloas- glsoat- glffct- glagent- glwt- GR1348941",
		dotted, 18, anywhere},
	{"Atlassian and Bitbucket", "ATATT3 ATCTT3 ATBB BBDC-", urlSafe | base64Text, 28, randomBody},
	{"CircleCI and Buildkite", "CCIPAT_ CCIPRJ_ bkua_ bkct_", identifier, 30, anywhere},
	{"Sourcegraph and Sonar", "sgp_ sqp_ squ_ sqa_", hex | underscore, 40, wordStart},
	{"Terraform Cloud", ".atlasv1.", urlSafe, 40, within},
	{"Pulumi", "pul-", hex, 40, wordStart},

	// Package registries.
	{"npm", "npm_", alnum, 30, anywhere},
	{"PyPI", "pypi-Ag", urlSafe, 30, anywhere},
	{"RubyGems and Clojars", "rubygems_ CLOJARS_", hex, 40, anywhere},
	{"Docker Hub", "dckr_pat_ dckr_oat_", urlSafe, 20, anywhere},
	{"Docker Swarm", "SWMTKN-1- SWMKEY-1-", urlSafe | plusSlash, 30, anywhere},
	{"NuGet", "oy2", lower | digit, 43, exactly},
	{"crates.io", "cio", alnum, 32, exactly},
	{"JFrog", "AKCp cmVmdGtu", alnum, 50, wordStart},

	// Clouds and hosting.
	{"AWS access key", "AKIA ASIA ABIA ACCA", upper | digit, 16, exactly},
	{"AWS session and Bedrock", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz ABSK bedrock-api-key-",
		base64Text | percent, 60, wordStart},
	{"Google API key", "AIza", urlSafe, 30, wordStart},
	{"Google OAuth", "ya29. GOCSPX-", dotted, 20, anywhere},
	{"Google refresh token", "1//0", urlSafe, 40, wordStart},
	{"Firebase messaging", ":APA91b", urlSafe, 100, within},
	{"Entra client secret", "7Q~ 8Q~", dotted | tilde, 30, within},
	{"Azure", "JQQJ99", base64Text | urlSafe, 14, within},
	{"Alibaba", "LTAI", alnum, 12, randomBody},
	{"Tencent", "AKID", alnum, 32, exactly},
	{"DigitalOcean", "dop_v1_ doo_v1_ dor_v1_", alnum, 32, anywhere},
	{"Cloudflare and Grafana, as JSON", "eyJhIjoi eyJrIjoi", base64Text, 60, wordStart},
	{"Cloudflare", "cfut_ cfat_ cfk_", alnum, 40, wordStart},
	{"Heroku", "HRKU-", urlSafe, 30, anywhere},
	{"Fly.io", "fo1_ fm1a_ fm1r_ fm2_", urlSafe | base64Text, 40, randomBody},
	{"Netlify, Vercel and Render", "nfp_ nfc_ nfo_ vcp_ vca_ vck_ rnd_", alnum, 24, randomBody},
	{"Tailscale", "tskey-", urlSafe, 20, randomBody},
	{"Databricks", "dapi", hex, 32, wordStart},
	{"Supabase and Neon", "sbp_ sb_secret_ napi_ npg_", urlSafe, 24, randomBody},
	{"PlanetScale", "pscale_tkn_ pscale_pw_ pscale_oauth_", dotted | equals, 24, anywhere},

	// Secret stores.
	{"Vault", "hvs. hvb. hvr.", urlSafe, 20, randomBody},
	{"Doppler", "dp.pt. dp.st. dp.sa. dp.ct. dp.scim. dp.audit.", dotted, 36, wordStart},
	{"1Password", "ops_eyJ", base64Text | urlSafe, 40, anywhere},
	{"age", "AGE-SECRET-KEY-1 AGE-SECRET-KEY-PQ-1", alnum, 20, anywhere},

	// Models and compute.
	{"Modal", "ak- as- wk- ws-", alnum, 20, wordStart},
	{"OpenAI and Anthropic", "sk-proj- sk-svcacct- sk-admin- sk-ant- sk-or-v1-", urlSafe, 20, wordStart},
	{"OpenAI, older, and its imitators", "sk-", urlSafe, 20, randomBody},
	{"OpenAI's imitators, in one piece", "sk- sk_", alnum, 32, wordStart},
	{"Hugging Face", "hf_", alnum, 30, anywhere},
	{"Hugging Face, older", "i_org_", alnum, 30, within},
	{"Hugging Face, cut short or OAuth", "hf_", dotted, 16, randomBody},
	{"Groq, xAI, Perplexity, Cerebras, Replicate, RunPod", "gsk_ xai- pplx- csk- r8_ rpa_", alnum, 30, wordStart},
	{"NVIDIA, Together, Tavily, Fireworks, E2B", "nvapi- tgp_v1_ tvly- fw_ e2b_", urlSafe, 24, randomBody},
	{"LangSmith, Pinecone, Weights & Biases", "lsv2_pt_ lsv2_sk_ pcsk_ wandb_v1_", identifier, 30, anywhere},

	// Chat, mail and work tools.
	{"Slack", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxo- xoxc- xoxd- xoxe- xoxe.xox xapp-",
		urlSafe | percent, 16, randomBody},
	{"Twilio", "SK0 SK1 SK2 SK3 SK4 SK5 SK6 SK7 SK8 SK9 SKa SKb SKc SKd SKe SKf", hex, 31, exactly},
	{"SendGrid", "SG.", dotted, 40, randomBody},
	{"Mailgun", "key-", lower | digit, 32, exactly},
	{"Brevo", "xkeysib- xsmtpsib-", urlSafe, 40, anywhere},
	{"Resend", "re_", identifier, 30, randomBody},
	{"Meta", "EAA", alnum, 80, randomBody},
	{"X", "AAAAAAAAAAAAAAAAAAAAA", alnum | percent, 70, randomBody},
	{"Notion, Linear, Figma", "ntn_ lin_api_ lin_oauth_ figd_", urlSafe, 32, randomBody},
	{"Notion, older", "secret_", alnum, 43, exactly},
	{"Postman, HubSpot, Dropbox", "PMAK- pat-na1- pat-eu1- sl.u. sl.B", urlSafe, 32, randomBody},

	// Monitoring.
	{"Grafana", "glc_ glsa_", identifier | base64Text, 32, randomBody},
	{"Sentry", "sntrys_ sntryu_", identifier | base64Text, 32, anywhere},
	{"New Relic", "NRAK- NRII- NRAA-", urlSafe, 24, anywhere},
	{"Dynatrace and PostHog", "dt0c01. phx_", alnum | dot, 40, wordStart},

	// Payments.
	{"Stripe", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", alnum, 16, anywhere},
	{"Webhook signing secret", "whsec_", base64Text, 20, anywhere},
	{"Square", "sq0atp- sq0csp- sq0csb-", urlSafe, 20, anywhere},
	{"Square, newer", "EAAA", urlSafe, 60, exactly},
	{"Shopify", "shpat_ shpca_ shppa_ shpss_", alnum, 30, anywhere},
	{"Braintree", "access_token$production$ access_token$sandbox$", alnum | dollar, 30, anywhere},
	{"Razorpay and Flutterwave", "rzp_live_ FLWSECK- FLWSECK_TEST-", urlSafe, 14, anywhere},

	// Password hashes, which can be cracked at leisure.
	{"crypt", "$1$ $5$ $6$ $7$ $y$ $gy$ $2a$ $2b$ $2x$ $2y$ $apr1$", base64Text | dot | dollar, 22, anywhere},
	{"Argon2", "$argon2", base64Text | dollar | comma, 30, anywhere},
	{"PBKDF2 and LDAP", "pbkdf2_sha256$ $pbkdf2 $scrypt$ {SSHA} {SHA} {SSHA512}",
		base64Text | dotted | dollar | comma, 24, anywhere},
}
