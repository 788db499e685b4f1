package audit

// check is one kind of finding. Its id never changes.
type check struct {
	id        string
	severity  Severity
	questions []question
	fix       string
}

func on(questions ...question) []question { return questions }

const (
	rebuild = "remove that code or the dependency that brings it, rebuild, and update sha256"
	restart = "run `supervisor restart` for the agent; if this remains, stop the fleet and replace the supervisor's binary"
)

// What the binaries can show.
var (
	unreadableBinary = check{"unreadable-binary", Doubt,
		on(noCapability, oneAdapter, validateAndWrap, pinnedAdapter, anyCase, safeDefault, ownSecrets, nothingRuns),
		"build the agent with Go and do not pack it; stripping is fine"}
	foreignRuntime = check{"foreign-runtime", Doubt, on(oneAdapter, validateAndWrap, pinnedAdapter, anyCase, safeDefault, ownSecrets),
		"build the agent as agent.Main plus one adapter"}
	noAdapter     = check{"no-adapter", Doubt, on(oneAdapter), "give one type the methods Describe, Open and Perform"}
	startsProcess = check{"starts-process", Failure, on(noCapability, nothingRuns), rebuild}
	loadsCode     = check{"loads-code", Failure, on(noCapability, nothingRuns), rebuild}
	opensURL      = check{"opens-url", Failure, on(noCapability, pinnedAdapter), "make requests through the adapter's pinned.Endpoint; " + rebuild}
	listens       = check{"listens", Failure, on(noCapability), rebuild}
	manyAdapters  = check{"many-adapters", Failure, on(oneAdapter), "build one binary for each adapter"}
)

// What the configuration can show.
var (
	refusedFleet = check{"refused-fleet", Doubt, on(oneAdapter, nothingRuns), "correct what `supervisor check` reports"}
	noneHere     = check{"no-agent-here", Doubt,
		on(noCapability, oneAdapter, validateAndWrap, pinnedAdapter, anyCase, safeDefault, ownSecrets, nothingRuns),
		"run the audit on each host that has agents, with --host if it does not know its name"}
	forbiddenFlow = check{"forbidden-flow", Failure, on(oneAdapter), "make one of the changes named; the fleet does not start as it is"}
	riskyFlow     = check{"risky-flow", Warning, on(nothingRuns), "make one of the changes named, unless this is what you want"}
	plainText     = check{"plaintext-secret", Warning, on(ownSecrets), "use the form of the URL that has TLS"}
	sharedSecret  = check{"shared-secret", Warning, on(ownSecrets), "give each agent a credential of its own, with only the rights that it needs"}
	writtenSecret = check{"secret-in-file", Failure, on(ownSecrets), "revoke it, take it out of the file, and name the new one with `secret`"}
	caseSensitive = check{"case-sensitive", Failure, on(anyCase), "for a phrase of your own, list each spelling; for the built-in one, reinstall the supervisor"}
	noDefault     = check{"no-default", Failure, on(safeDefault), "reinstall the supervisor"}
	defaultServes = check{"default-in-use", Warning, on(safeDefault), "correct the file and run `supervisor reload`"}
)

// What the running supervisor can show.
var (
	staleSettings = check{"stale-settings", Doubt, on(noCapability, oneAdapter, pinnedAdapter, ownSecrets, nothingRuns),
		"run `supervisor reload`, or audit the file that `supervisor status --json` names"}
	refusedFile = check{"refused-file", Warning, on(safeDefault), "correct the line that `supervisor status` names"}
)

// What the kernel can show.
var (
	confinementGap    = check{"confinement-gap", Warning, on(noCapability), "" /* the gap's own remedy */}
	unreadableProcess = check{"unreadable-process", Doubt, on(noCapability, oneAdapter, pinnedAdapter, ownSecrets, nothingRuns),
		"run the audit as the supervisor's user, on Linux, while no agent is restarting"}
	staleBinary = check{"stale-binary", Doubt, on(noCapability, nothingRuns), "run `supervisor reload`, so that what runs is what was audited"}
	privileged  = check{"privileged", Failure, on(nothingRuns), restart}
	unconfined  = check{"unconfined", Failure, on(noCapability, nothingRuns), restart}
	strayFile   = check{"stray-file", Failure, on(oneAdapter), "run `supervisor reload` if the pin has changed; otherwise " + restart}
	straySocket = check{"network-socket", Failure, on(pinnedAdapter), restart}
	strayEnv    = check{"stray-environment", Failure, on(ownSecrets), restart}
)
