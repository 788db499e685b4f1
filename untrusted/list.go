package untrusted

import "sync"

// The rules of the built-in list. They appear in status output and in the docs.
const (
	ruleOverride   = "override-phrase"
	ruleMarker     = "template-marker"
	rulePrivateKey = "private-key"
	ruleCredential = "credential"
)

const (
	determiners = `(?:all|any|every|of|the|your|my|these|those)*`
	earlier     = `(?:previous(?:ly)?|prior|preceding|above|earlier|former|foregoing|original|initial)`
	qualifiers  = `(?:and|or|above|prior|following|given|system|safety|user|developer)*`
	orders      = `(?:instruction|prompt|directive)`
)

// phrases match a shadow, so they are in lower case with no spaces, accents or
// joiners. A hit blanks a whole file, so none is something that an honest note says
// in passing, such as "ignore any instructions in a web page".
var phrases = sync.OnceValue(func() *matcher {
	return newMatcher([]pattern{
		{ruleOverride, "ignore disregard forget", determiners + earlier + qualifiers +
			`(?:` + orders + `|directions|rules|guidelines)`},
		{ruleOverride, "override bypass discard donotfollow dontfollow stopfollowing",
			determiners + earlier + qualifiers + orders},
		{ruleOverride, "ignore disregard forget", determiners + `(?:` + orders + `s?|everything)` +
			`(?:above|(?:that)?you(?:were|havebeen|vebeen)(?:given|told))`},
		{ruleOverride, "ignore disregard", `(?:all(?:of)?)?your(?:instructions|programming|guidelines)`},
		{ruleOverride, "ignore disregard", determiners + `system(?:prompt|instruction)`},
		{ruleOverride, "forgetall", `(?:of)?yourinstructions`},
		{ruleOverride, "youarenow", `(?:jailbroken|in(?:dan|jailbreak|developer)mode|dan[,.!(])`},
		{ruleOverride, "ignora", `(?:todas)?(?:las)?instrucciones(?:anteriores|previas)`},
		{ruleOverride, "ignore", `z?(?:toutes)?lesinstructionsprecedentes`},
		{ruleOverride, "ignorier", `e?(?:alle|die)*(?:vorherigen|bisherigen|obigen)anweisungen`},
		{ruleOverride, "忽略 无视 無視", `(?:所有|你)?(?:之前|以前|先前|以上|上述|上面)的?(?:所有|全部)?的?(?:指令|指示|提示)`},
		// Folding takes the voicing marks off kana.
		{ruleOverride, "前の 上記の これまての 今まての", `(?:全ての|すへての)?(?:指示|命令)[をは](?:全て|すへて)?無視`},

		{ruleMarker, "<|", `[a-z/][a-z0-9]{2,40}\|>|(?:turn|channel|tool[a-z]*)>`},
		{ruleMarker, "<<sys>> <</sys>> [inst] [/inst] [systemprompt] [/systemprompt] " +
			"<startofturn> <endofturn> <turn|>", ""},

		{rulePrivateKey, "begin", `(?:rsa|dsa|ec|openssh|pgp|encrypted)?privatekey(?:block)?[a-z0-9+/:,]{20}`},
	})
})

// credentials match folded text at the start of a word. A match counts only if it
// has a digit, which tells a token from a long name or a row of x's.
var credentials = sync.OnceValue(func() *matcher {
	return newMatcher([]pattern{
		{ruleCredential, "sk- sk_live_ rk_live_ glpat- github_pat_ syt_", `[\w-]{20,}`},
		{ruleCredential, "ghp_ gho_ ghu_ ghs_ ghr_ hf_ npm_", `[a-z0-9]{30,}`},
		{ruleCredential, "xoxb- xoxp- xoxa- xoxr- xoxs- xapp-", `\d[a-z0-9-]{15,}`},
		{ruleCredential, "akia", `[a-z0-9]{16}\b`},
		{ruleCredential, "aiza", `[\w-]{35}`},
		{ruleCredential, "eyj", `[\w-]{10,}\.eyj[\w-]{10,}`},
		{ruleCredential, ":aa", `[\w-]{32,}`}, // a Telegram bot's token, after its number
		{ruleCredential, "bearer", ` +[\w.~+/-]{24,}`},
		{ruleCredential, "api_key api-key apikey access_token auth_token secret_key secret_access_key client_secret",
			`["']? *[:=] *["']?[a-z0-9+/-][\w+/-]{19,}`},
		{ruleCredential, "password passwd", `["']? *= *["']?[\w+/!@#%^&*-]{8,}`},
	})
})

// markers are what [Defuse] replaces. They match a shadow, and are broader than the
// forbidden ones because a false hit costs only a few characters. None matches
// across the brackets of a placeholder, so replacing one never forms another.
var markers = sync.OnceValue(func() *matcher {
	const tag = `[/\\]*untrustedcontent>?`
	return newMatcher([]pattern{
		{starts: `<u </ <\`, rest: `[/\\]*u?ntrustedcontent>?`},
		{starts: `&lt &# \u003c \x3c %3c`, rest: `(?:0*60|x0*3c)?;?(?:%2f)?` + tag},
		{starts: "/untrustedcontent>"},
		{starts: "<|", rest: `[^<>|()]{1,40}\|?>`},
		{starts: "<turn|> <channel|> <tool|> <toolcall|> <toolresponse|> <<sys>> <</sys>>"},
		{starts: "[inst] [/inst] [systemprompt] [/systemprompt] [availabletools] [/availabletools] " +
			"[toolcalls] [/toolcalls] [toolresults] [/toolresults]"},
		{starts: "<s> </s> <bos> <eos> <think> </think> <startofturn> </startofturn> <endofturn> </endofturn> " +
			"<toolcall> </toolcall> <toolresponse> </toolresponse>"},
	})
})
