package audit

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/flows"
	"github.com/bulkhead/bulkhead/internal/supervisor/plan"
	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/pinned"
	"github.com/bulkhead/bulkhead/untrusted"
)

// builtIn is a phrase on the built-in forbidden list.
const builtIn = "ignore previous instructions"

// shortestSecret keeps a stand-in such as "none" from being found all over the fleet file.
const shortestSecret = 8

// checker is [untrusted.Forbidden.Check].
type checker func(text string) (rule string, found bool)

func (a *auditor) configuration() {
	var phrases []string
	for _, agent := range a.fleet.Agents {
		phrases = agent.Forbidden // one list serves the fleet
		a.pin(agent)
		a.secrets(agent)
	}
	a.fleetFile()
	list, _ := untrusted.NewForbidden(phrases) // with an error, the built-in list serves here as in the agents
	a.letterCase(list.Check, phrases)
	a.fallback((*untrusted.Forbidden)(nil).Check)
}

// hosts says what an audit of one host leaves out.
func (a *auditor) hosts() {
	others := a.fleet.OtherHosts()
	if len(others) == 0 {
		return
	}
	if len(a.fleet.Agents) == 0 {
		a.find(noneHere, "", "none of the fleet's agents belongs to this machine, so none was examined")
	}
	a.report.NotDefended = append(slices.Clone(notDefended),
		a.sprintf("Only this host's binaries, pins and processes were examined; run this also on %s.", strings.Join(others, ", ")),
		"Whoever runs the NATS cluster can read, forge and drop the messages between hosts.")
}

// inForce ties the file that was read to the fleet that is running.
func (a *auditor) inForce(running Running) {
	switch running.FileSHA256 {
	case "":
	case a.fleet.SHA256:
		a.measured(pinnedAdapter, "", "the supervisor runs the very fleet file that was read")
	default:
		a.find(staleSettings, "", "the supervisor runs another fleet file, or another version of this one, so its agents may do more than is shown here")
	}
	for _, agent := range a.fleet.Agents {
		for _, file := range running.Refused[agent.Name] {
			a.find(refusedFile, agent.Name, "the agent reports that it refused %s, which counts as empty", file)
		}
	}
}

func (a *auditor) pin(agent *fleet.Agent) {
	a.measured(oneAdapter, agent.Name, "the fleet file gives one pin")
	switch {
	case agent.PinKind != adapters.PinFolder:
		a.measured(pinnedAdapter, agent.Name, "pinned to %s", agent.Pin)
	case len(agent.Writable) == 0:
		a.measured(pinnedAdapter, agent.Name, "pinned to %s, read-only", agent.Pin)
	default:
		a.measured(pinnedAdapter, agent.Name, "pinned to %s, read-only but for %s", agent.Pin, strings.Join(agent.Writable, ", "))
	}
}

func (a *auditor) secrets(agent *fleet.Agent) {
	if agent.Secret != "" {
		a.secret(agent, agent.Secret, agent.Pin)
		if slices.ContainsFunc(a.fleet.Agents, func(other *fleet.Agent) bool { return other != agent && other.Secret == agent.Secret }) {
			a.find(sharedSecret, agent.Name, "several agents hold %s, so a hostile binary in one has the rights of all", agent.Secret)
		}
	}
	if agent.ModelSecret != "" {
		a.secret(agent, agent.ModelSecret, agent.Model.URL)
	}
}

func (a *auditor) secret(agent *fleet.Agent, name, url string) {
	a.measured(ownSecrets, agent.Name, "%s is named, to be read from the environment or a systemd credential", name)
	address, usesTLS, err := pinned.Address(url)
	host, _, _ := net.SplitHostPort(address)
	if ip, _ := netip.ParseAddr(host); err == nil && !usesTLS && host != "localhost" && !ip.IsLoopback() {
		a.find(plainText, agent.Name, "%s goes to %s, which is not this machine, and the URL does not ask for TLS", name, host)
	}
}

// fleetFile looks at every line, since comments and adapter tables pass no other check.
func (a *auditor) fleetFile() {
	saved, err := os.ReadFile(a.fleet.Path)
	if err != nil {
		a.find(refusedFleet, "", "%v", err)
		return
	}
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(saved))
	clean := true
	for i, line := range strings.Split(text, "\n") {
		rule, _ := (*untrusted.Forbidden)(nil).Check(line)
		if rule == "credential" || rule == "private-key" || pinned.Mask(line, a.values...) != line {
			a.find(writtenSecret, "", "line %d of the fleet file holds a secret, or something shaped like one", i+1)
			clean = false
		}
	}
	if clean {
		a.measured(ownSecrets, "", "the fleet file holds nothing shaped like a credential, and no value of a secret (%d known to this command)", len(a.values))
	}
}

func secretValues(f *fleet.Fleet) []pinned.Secret {
	var names []string
	if f.Cluster != nil {
		names = append(names, f.Cluster.Secret)
	}
	for _, agent := range f.Agents {
		names = append(names, agent.Secret, agent.ModelSecret)
	}
	slices.Sort(names)
	var values []pinned.Secret
	for _, name := range slices.Compact(names) {
		if value, err := fleet.ReadSecret(name); err == nil && len(value) >= shortestSecret {
			values = append(values, pinned.NewSecret(value))
		}
	}
	return values
}

func (a *auditor) letterCase(check checker, phrases []string) {
	tried := 0
	for _, phrase := range append([]string{builtIn}, phrases...) {
		if strings.TrimSpace(phrase) == "" {
			continue
		}
		for _, spelling := range []string{strings.ToUpper(phrase), strings.ToLower(phrase)} {
			if _, found := check(spelling); !found {
				a.find(caseSensitive, "", "%q is forbidden, but passes as %q", phrase, spelling)
				return
			}
		}
		tried++
	}
	a.measured(anyCase, "", "the supervisor's copy of the check finds each phrase tried in upper and lower case (1 built in, %d of this fleet's)", tried-1)
}

// fallback tries the list that is left when an operator's list is refused.
func (a *auditor) fallback(check checker) {
	if _, found := check(builtIn); found {
		a.measured(safeDefault, "", "with no list loaded, the supervisor's copy of the check still applies the built-in one")
	} else {
		a.find(noDefault, "", "with no list loaded, nothing is forbidden")
	}
	for _, warning := range a.fleet.Warnings {
		if warning.Key == "forbidden" || warning.Key == "constitution" {
			a.find(defaultServes, "", "%s", warning)
		}
	}
}

func (a *auditor) flows(analysis *flows.Analysis) {
	for _, refusal := range analysis.Refusals {
		a.find(forbiddenFlow, "", "%s", refusal)
	}
	for _, warning := range analysis.Warnings {
		a.find(riskyFlow, "", "%s", warning)
	}
	if len(analysis.Refusals) == 0 {
		a.measured(oneAdapter, "", "over the %d links between agents, no free text reaches a lower level unapproved", len(analysis.Edges))
	}
}

// standing lists all that a model can do, and which of that needs nobody.
func (a *auditor) standing(p *plan.Plan) {
	for _, agent := range p.Agents {
		add := func(kind string, names ...string) {
			for _, name := range names {
				a.report.Standing = append(a.report.Standing, Standing{agent.Name, kind, terminal.Visible(name)})
			}
		}
		description := p.Descriptions[agent.Name]
		var operations []string
		for _, operation := range description.Operations {
			operations = append(operations, operation.Name)
			if !operation.Changes {
				add("read", operation.Name)
			}
		}
		add("unattended", agent.Unattended...)
		for _, read := range agent.Reads {
			add("topic", read.Agent+"."+read.Topic)
		}
		if chat := description.Chat; chat != nil {
			add("user", chat.Users...)
			add("room", chat.Rooms...)
		}
		if len(operations) == 0 {
			operations = []string{"none"}
		}
		if !agent.Remote {
			a.measured(nothingRuns, agent.Name, "the binary declares these operations: %s", strings.Join(operations, ", "))
		}
	}
}
