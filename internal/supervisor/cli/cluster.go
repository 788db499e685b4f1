package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/nats-io/nkeys"

	"github.com/bulkhead/bulkhead/internal/supervisor/cluster"
	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/plan"
)

type clusterCommands struct {
	Key      keyCommand      `cmd:"" help:"Make a host's key for the cluster."`
	Accounts accountsCommand `cmd:"" help:"Print the hosts' accounts, for the NATS servers' configuration."`
}

type keyCommand struct{}

func (keyCommand) Help() string {
	return `The private key goes to standard output; it is the value of the secret that [cluster] names, on that host alone. The public key goes to standard error, as a line for the host's table in the fleet file.

Examples:

	(umask 077; supervisor cluster key > /etc/bulkhead/team.credentials/CLUSTER_KEY)`
}

func (keyCommand) Run(c *console) error {
	pair, err := nkeys.CreateUser()
	if err != nil {
		return err
	}
	private, errPrivate := pair.Seed()
	public, errPublic := pair.PublicKey()
	if err := errors.Join(errPrivate, errPublic); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(c.Out, "%s\n", private); err != nil {
		return err
	}
	fmt.Fprintf(c.Err, "Write this under the host's [hosts.NAME] in the fleet file:\nkey = %q\n", public)
	return nil
}

type accountsCommand struct{}

func (accountsCommand) Help() string {
	return `It holds no secret, and changes only with the hosts and their keys. Include it in the accounts block of every server, and reload them.

Examples:

	supervisor cluster accounts > bulkhead.conf`
}

func (accountsCommand) Run(c *console) error {
	f, err := fleet.Load(c.File)
	if err != nil {
		return err
	}
	if f.Cluster == nil {
		return fleet.Refuse([]fleet.Problem{f.Problem(nil, "the fleet has no hosts; add [cluster], and a table such as [hosts.home] for each machine")})
	}
	_, err = io.WriteString(c.Out, cluster.Accounts(f.Cluster))
	return err
}

// tryCluster has no trial to report for a fleet without hosts.
func tryCluster(ctx context.Context, f *fleet.Fleet) []plan.Trial {
	if f.Cluster == nil {
		return nil
	}
	trial := plan.Trial{Agent: f.Host, Target: "cluster", Result: plan.Failed}
	if key, err := f.HostKey(); err != nil {
		trial.Cause = err.Error()
	} else if fault, err := cluster.Try(ctx, f, key); err != nil {
		trial.Cause, trial.Remedy, _ = strings.Cut(string(fault), "; ")
		trial.Detail = cluster.Detail(err)
	} else {
		trial.Result = plan.Reached
	}
	return []plan.Trial{trial}
}

// nameOtherHosts tells the operator where a command has not reached.
func (c *console) nameOtherHosts(ctx context.Context, client *control.Client, advice string) error {
	hosts, err := client.Hosts(ctx)
	if len(hosts.Others) > 0 {
		fmt.Fprintf(c.Err, "This covers only the host %s. %s: %s\n", hosts.This, advice, strings.Join(hosts.Others, ", "))
	}
	return err
}

func printHosts(w io.Writer, status daemon.Status) {
	if status.Host == "" {
		return
	}
	fmt.Fprintf(w, "This is the host %s", status.Host)
	if len(status.OtherHosts) > 0 {
		fmt.Fprintf(w, "; the agents of %s are not shown", strings.Join(status.OtherHosts, ", "))
	}
	switch {
	case status.Cluster == nil:
		fmt.Fprintln(w, ".")
		return
	case status.Cluster.Connected:
		fmt.Fprintln(w, ". Cluster: connected.")
	case status.Cluster.Fault == "":
		fmt.Fprintln(w, ". Cluster: connecting.")
	default:
		fmt.Fprintf(w, ". Cluster: NOT CONNECTED.\n  %s\n", status.Cluster.Fault)
	}
	for _, link := range status.Cluster.Links {
		if link.Waiting > 0 {
			fmt.Fprintf(w, "  waiting to go to %s: %d\n", link.Host, link.Waiting)
		}
		if len(link.Stalled) > 0 {
			topics := few(link.Stalled, func(topic string) string { return topic })
			fmt.Fprintf(w, "  %s is not taking %s\n    fix: %s\n", link.Host, strings.Join(topics, ", "), cluster.StallRemedy)
		}
		if link.Dropped > 0 {
			fmt.Fprintf(w, "  dropped, from %s: %d; the reasons are in logs/bus.log\n", link.Host, link.Dropped)
		}
	}
}
