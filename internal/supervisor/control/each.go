package control

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// atOnce is how many agents are called at a time. Each may have to be started.
const atOnce = 16

// Reply is one agent's result of a call to all, or its error.
type Reply[Out any] struct {
	Agent string
	Value Out
	Err   error
}

// Each makes the call to every agent, and returns their replies in order of name.
// One that fails does not stop the others.
func Each[In, Out any](ctx context.Context, c *Client, method wire.Method[In, Out], in In) ([]Reply[Out], error) {
	names, err := c.Agents(ctx)
	if err != nil {
		return nil, err
	}
	replies := make([]Reply[Out], len(names))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, name := range names {
		group.Go(func() error {
			replies[i].Agent = name
			replies[i].Value, replies[i].Err = method.Call(ctx, c.Agent(name), in)
			return nil
		})
	}
	return replies, group.Wait()
}
