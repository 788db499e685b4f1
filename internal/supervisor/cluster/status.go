package cluster

import (
	"fmt"
	"slices"
	"strings"
)

// Status is how a host stands with the cluster. It holds no outside text.
type Status struct {
	Connected bool   `json:"connected"`
	Fault     Fault  `json:"fault,omitempty"`
	Links     []Link `json:"links"`
}

// Link is the traffic with one other host.
type Link struct {
	Host string `json:"host"`
	// Waiting counts the messages for it that the cluster does not have yet.
	Waiting int `json:"waiting"`
	// Stalled lists, as `reads` does, the topics that it is not taking.
	Stalled []string `json:"stalled"`
	// Dropped counts its messages that were malformed or unwanted, since the last reload.
	Dropped int `json:"dropped"`
}

// StallRemedy says what to do about a host that is not taking a topic.
const StallRemedy = "see that its supervisor is running and has been reloaded with this fleet file, and that the cluster has the latest accounts"

// Status takes the number of messages that wait for each member of this host's bus.
func (c *Courier) Status(unread map[string]int) Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := Status{Connected: c.joined, Fault: c.fault, Links: []Link{}}
	for _, host := range c.Fleet.OtherHosts() {
		link, counted := Link{Host: host, Stalled: []string{}, Dropped: c.dropped[host]}, map[string]bool{}
		for _, l := range c.layout.out {
			if l.to != host {
				continue
			}
			if !counted[l.Reader] {
				link.Waiting, counted[l.Reader] = link.Waiting+unread[l.Reader], true
			}
			if c.stalled[l] {
				link.Stalled = append(link.Stalled, l.From+"."+l.Topic)
			}
		}
		slices.Sort(link.Stalled)
		link.Stalled = slices.Compact(link.Stalled)
		status.Links = append(status.Links, link)
	}
	return status
}

// note records how an attempt to join went, and logs each change.
func (c *Courier) note(err error) {
	defer c.noteTried()
	c.mu.Lock()
	defer c.mu.Unlock()
	fault := faultOf(err)
	if err == nil {
		c.Log.Info().Str("host", c.Fleet.Host).Msg("joined the cluster")
	} else if fault != c.fault {
		c.Log.Warn().Msg("messages to and from other hosts are waiting: " + string(fault))
		c.Trouble("cluster: " + Detail(err))
	}
	c.joined, c.fault = err == nil, fault
	clear(c.stalled)
}

// Detail is what err says besides its fault. It is outside text.
func Detail(err error) string { return strings.TrimPrefix(err.Error(), string(faultOf(err))+": ") }

// stall records whether the lane's latest message has been refused.
func (c *Courier) stall(l lane, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil && !c.stalled[l] {
		c.Log.Warn().Str("host", l.to).Str("topic", l.From+"."+l.Topic).Str("remedy", StallRemedy).Msg("a host is not taking a topic, so its messages are waiting")
		c.Trouble(fmt.Sprintf("cluster: publish on %s: %v", l.subject(), err))
	}
	c.stalled[l] = err != nil
}

func (c *Courier) drop(host string, why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropped[host]++
	c.Trouble(fmt.Sprintf("cluster: a message from the host %s was dropped: %v", host, why))
}
