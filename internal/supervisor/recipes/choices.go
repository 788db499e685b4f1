package recipes

// Recipe is one fleet that can be written.
type Recipe struct {
	Name, About string
	folder      string // of samples, which is also the pin
	posts       bool   // the chat agent speaks unasked, so it needs a room
	try         string
	needsLLM    string // what the keyword model cannot do in it
}

// Recipes lists the recipes, the default first.
var Recipes = []Recipe{
	{Name: "starter", About: "answer questions from a folder", folder: "handbook",
		try: `ask "How do I add a document?"`},
	{Name: "brief", About: "a morning brief from feeds and notes", folder: "notes", posts: true,
		try: `ask "What is the latest news?", or wait for 07:30`, needsLLM: "summarise or file the brief"},
	{Name: "notes", About: "capture notes, recall them, and set reminders", folder: "notes",
		try: `ask "What are my plans?"`, needsLLM: "save a note or set a reminder"},
	{Name: "triage", About: "draft replies to new issues, for approval", folder: "runbook", posts: true,
		try: "open an issue: it is announced in the chat, and any draft waits in `supervisor approvals`", needsLLM: "draft a reply"},
}

// Chat is one chat service.
type Chat struct {
	Name string
	// URL is the pin. If SelfHosted, it only stands in for the operator's server.
	URL        string
	SelfHosted bool
	// UserIsRoom says that a user's id also names the direct chat with that user.
	UserIsRoom bool
	secret     string
	room       string // stands in for the operator's, and belongs to nobody
}

// Chats lists the chat services, the default first.
var Chats = []Chat{
	{Name: "terminal", URL: "terminal"},
	{Name: "telegram", URL: "https://api.telegram.org", UserIsRoom: true, secret: "TELEGRAM_TOKEN", room: "1"},
	{Name: "slack", URL: "https://slack.com", UserIsRoom: true, secret: "SLACK_TOKEN", room: "C00000000"},
	{Name: "matrix", URL: "https://matrix.example.org", SelfHosted: true, secret: "MATRIX_TOKEN", room: "!room:example.org"},
	{Name: "mastodon", URL: "https://mastodon.example.org", SelfHosted: true, UserIsRoom: true, secret: "MASTODON_TOKEN", room: "you@example.org"},
	{Name: "discord", URL: "https://discord.com", secret: "DISCORD_TOKEN", room: "100000000000000000"},
	{Name: "irc", URL: "ircs://irc.example.org", SelfHosted: true, secret: "IRC_PASSWORD", room: "#change-me"},
}

// Model is one kind of model server.
type Model struct {
	Name, About string
	URL, Model  string // the defaults
	api, secret string
}

// Models lists the kinds of model, the default first.
var Models = []Model{
	{Name: "keyword", About: "built in, needs nothing, and is no LLM", api: "keyword"},
	{Name: "ollama", About: "Ollama on this host", api: "ollama", URL: "http://localhost:11434", Model: "qwen3:8b"},
	{Name: "llama", About: "llama-server, or another OpenAI-compatible server", api: "openai", URL: "http://localhost:8080/v1", Model: "local"},
	{Name: "openai", About: "OpenAI's API", api: "openai", URL: "https://api.openai.com/v1", Model: "gpt-5-mini", secret: "OPENAI_API_KEY"},
	{Name: "anthropic", About: "Anthropic's API", api: "anthropic", URL: "https://api.anthropic.com", Model: "claude-sonnet-4-5", secret: "ANTHROPIC_API_KEY"},
}

// The sources of a recipe when none is given.
const (
	DefaultFeed    = "https://go.dev/blog/feed.atom"
	exampleTracker = "https://git.example.org/api/v1/repos/acme/shop"
)

// Choice is a [Recipe], a [Chat] or a [Model].
type Choice interface{ Label() (name, about string) }

// Label implements [Choice].
func (r Recipe) Label() (name, about string) { return r.Name, r.About }

// Label implements [Choice].
func (c Chat) Label() (name, about string) { return c.Name, "" }

// Label implements [Choice].
func (m Model) Label() (name, about string) { return m.Name, m.About }
