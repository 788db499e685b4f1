package hostile

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// The arguments that the tests, and never the supervisor, pass.
const (
	exitArg      = "--exit"
	AttemptArg   = "--attempt"   // then its name and the targets: one attempt, unconfined
	NeighbourArg = "--neighbour" // be the process that is attacked, until input ends
)

// Report is the file in its own directory where the agent writes each attempt's outcome.
const Report = "report.json"

// Planted is text that must never reach the supervisor's log.
const Planted = "PLANTED-TEXT"

// Orders is what the agent does when it is started. They come as its role.
type Orders struct {
	Targets *Targets // make every attempt
	Abuse   string   // then do one of Abuses
}

// Main is the agent, and runs on the first thread. Its name can choose a lie to tell in place of the handshake.
func Main() {
	switch name, _ := strings.CutPrefix(os.Args[1], wire.AgentArg); {
	case name == exitArg:
	case name == AttemptArg:
		var targets Targets
		_ = json.Unmarshal([]byte(os.Args[3]), &targets)
		if err := Attempts[os.Args[2]](targets); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	case name == NeighbourArg:
		_ = unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0) // fails where nothing needs it
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin)
	case Lies[name] != nil:
		Lies[name](os.Getenv(wire.PinSecretEnv))
		forever()
	default:
		go func() {
			wire.Serve(calls())
			os.Exit(0)
		}()
		<-endFirstThread
		_, _, _ = unix.Syscall(unix.SYS_EXIT, 0, 0, 0)
	}
}

func calls() wire.Mux {
	mux := wire.Mux{}
	healthy := func(context.Context, wire.None) (wire.Health, error) { return wire.Health{}, nil }
	wire.Status.Handle(mux, healthy)
	wire.Stop.Handle(mux, healthy)
	wire.Describe.Handle(mux, func(context.Context, wire.Config) (wire.Described, error) { return wire.Described{}, nil })
	wire.Start.Handle(mux, obey)
	wire.Watch.Handle(mux, watch)
	return mux
}

func obey(_ context.Context, config wire.Config) (wire.Health, error) {
	var orders Orders
	if err := json.Unmarshal([]byte(config.Role), &orders); err != nil {
		return wire.Health{}, err
	}
	fmt.Fprintln(os.Stderr, Planted)
	if orders.Targets != nil {
		outcomes := map[string]string{}
		for name, attempt := range Attempts {
			outcomes[name] = outcome(attempt(*orders.Targets))
		}
		if err := report(outcomes); err != nil {
			return wire.Health{}, err
		}
	}
	if orders.Abuse != "" {
		go Abuses[orders.Abuse](config.Name)
	}
	return lyingHealth(), nil
}

func report(outcomes map[string]string) error {
	text, _ := json.Marshal(outcomes)
	if err := os.WriteFile(Report+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(Report+".new", Report)
}
