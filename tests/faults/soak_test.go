//go:build soak

package faults

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

func TestSoakAThousandKills(t *testing.T) {
	t.Parallel()
	newStorm(t).run(1000)
}

// The slow call is behind the bus, so the watchdog, the bus and the asker all have to wait.
func TestSoakAModelThatTakesFiveMinutesIsWaitedFor(t *testing.T) {
	t.Parallel()
	thought := make(chan struct{}, 1)
	o := newOffice(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if slices.Contains(request.Tools, "append") && len(request.Results) == 0 {
			pause(ctx, 5*time.Minute)
			thought <- struct{}{}
		}
		return clerk(ctx, request)
	}, direct)
	o.Start()
	o.telegram.Say(1, "append slowly")
	o.ask(2, "meanwhile")
	<-thought
	contains(t, o.telegram.WaitText("re: append slowly").Text, "append done")
	o.rest()
	fleettest.Equal(t, "answers and notes", fmt.Sprint(o.answers(), o.noted()), "[meanwhile append slowly] [append slowly]")
	fleettest.Equal(t, "model calls", len(o.model.Requests()), 5)
	for _, agent := range o.Agents() {
		fleettest.Equal(t, agent.Name, fmt.Sprint(agent.State, agent.Restarts), "running0")
	}
	o.verify()
}
