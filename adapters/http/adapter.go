// Package http is the adapter for one HTTP API, feed or page.
//
// The operator lists each operation, and a model chooses only the values of its
// parameters: no value can leave its path segment or add a key to a query or a
// body. The adapter cannot know what a value means to the service, and it takes
// the operator's word that a GET changes nothing.
package http

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/pinned"
)

type adapter struct {
	service    *service
	operations map[string]*operation
	poller     *poller // nil if nothing is polled
}

func (a *adapter) Describe() adapters.Description {
	description := adapters.Description{Events: a.poller != nil}
	for _, name := range slices.Sorted(maps.Keys(a.operations)) {
		description.Operations = append(description.Operations, a.operations[name].Operation)
	}
	return description
}

func (a *adapter) Open(_ context.Context, surface adapters.Surface) error {
	a.service.endpoint = surface.Endpoint
	if a.poller == nil {
		return nil
	}
	return a.poller.open(surface.Private)
}

func (a *adapter) Check(call adapters.Call) error {
	_, _, err := a.prepare(call)
	return err
}

func (a *adapter) prepare(call adapters.Call) (*operation, pinned.Request, error) {
	op, ok := a.operations[call.Operation]
	if !ok {
		return nil, pinned.Request{}, adapters.Reject(fmt.Errorf("there is no operation %q", call.Operation))
	}
	request, err := op.request(call)
	if err != nil {
		return nil, pinned.Request{}, adapters.Reject(err)
	}
	return op, request, nil
}

func (a *adapter) Perform(ctx context.Context, call adapters.Call) (adapters.Result, error) {
	op, request, err := a.prepare(call)
	if err != nil {
		return adapters.Result{}, err
	}
	if op.Changes {
		return a.change(ctx, op, request)
	}
	response, err := a.service.do(ctx, request)
	if err != nil {
		return adapters.Result{}, withMessage(err)
	}
	doc, err := op.view.read(response, a.service.address(request.Path))
	if err != nil {
		return adapters.Result{}, adapters.Reject(err)
	}
	return adapters.Result{Text: doc.text(op.limit)}, nil
}

// change reports success once the service has, whatever the response holds.
func (a *adapter) change(ctx context.Context, op *operation, request pinned.Request) (adapters.Result, error) {
	polled := a.poller != nil && a.poller.watches(op.target, request.Path)
	if polled {
		a.poller.changing.RLock()
		defer a.poller.changing.RUnlock()
	}
	response, err := a.service.do(ctx, request)
	if err != nil {
		return adapters.Result{}, withMessage(err)
	}
	result := adapters.Result{Receipt: request.Method + " " + request.Path}
	result.Text = fmt.Sprintf("Done: %s, status %d.", result.Receipt, response.Status)
	if polled {
		if err := a.poller.markOwn(response); err != nil {
			result.Text += fmt.Sprintf(" After a restart it may be reported as new: %v.", err)
		}
	}
	switch doc, err := op.view.read(response, a.service.address(request.Path)); {
	case err != nil:
		result.Text += fmt.Sprintf(" The response is not shown: %v.", err)
	case len(doc.items) > 0:
		result.Text += "\n\n" + doc.text(op.limit)
	}
	return result, nil
}

func (a *adapter) Next(ctx context.Context, cursor string) (adapters.Batch, error) {
	if a.poller == nil {
		return adapters.Batch{}, io.EOF
	}
	return a.poller.next(ctx, cursor)
}

// Probe reads what the agent itself would read. Its errors quote no response.
func (a *adapter) Probe(ctx context.Context) error {
	if a.poller != nil {
		_, err := a.poller.fetch(ctx, page{Query: a.poller.query.Encode()})
		return err
	}
	for _, op := range a.Describe().Operations {
		if _, request, err := a.prepare(adapters.Call{Operation: op.Name}); err == nil && !op.Changes {
			return a.probeWith(ctx, a.operations[op.Name], request)
		}
	}
	// An API seldom serves its own root, so most refusals show only that it is there.
	_, err := a.service.do(ctx, pinned.Request{Method: http.MethodGet})
	if failed, ok := errors.AsType[*pinned.Error](err); ok && failed.Fault == pinned.BadStatus &&
		failed.Status != http.StatusUnauthorized && failed.Status < http.StatusInternalServerError {
		return nil
	}
	return err
}

func (a *adapter) probeWith(ctx context.Context, op *operation, request pinned.Request) error {
	response, err := a.service.do(ctx, request)
	if err == nil {
		_, err = op.view.read(response, "")
	}
	if err != nil {
		return fmt.Errorf("operation %s: %w", op.Name, err)
	}
	return nil
}
