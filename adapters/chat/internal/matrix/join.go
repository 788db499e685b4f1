package matrix

import (
	"context"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/rest"
)

// joinAll joins each listed room that will have the bot, and looks again at waiting
// invitations. A sync brings each only once, perhaps before its sender was listed.
func (c *client) joinAll(ctx context.Context, self string) (strangers []string, err error) {
	all, err := c.sync(ctx, "", 1, 0)
	if err != nil {
		return nil, err
	}
	for _, room := range c.roster.Rooms {
		if _, in := all.Rooms.Join[room]; in {
			continue
		}
		if err := c.tryJoin(ctx, room); err != nil {
			return nil, err
		}
	}
	return c.answerInvitations(ctx, self, all)
}

func (c *client) answerInvitations(ctx context.Context, self string, news synced) (strangers []string, err error) {
	for room, invited := range news.Rooms.Invite {
		unlisted, err := c.consider(ctx, self, room, invited.State.Events)
		if err != nil {
			return nil, err
		}
		strangers = append(strangers, unlisted...)
	}
	return strangers, nil
}

// consider accepts an invitation, or returns the ids that would have to be listed.
func (c *client) consider(ctx context.Context, self, room string, events []event) ([]string, error) {
	if c.roster.Lists(room) {
		return nil, c.tryJoin(ctx, room)
	}
	for _, e := range events {
		if invite := e.Content; e.Type == "m.room.member" && e.StateKey == self && invite.Membership == "invite" {
			if unlisted := c.roster.Unlisted(adapters.Event{Sender: e.Sender, Room: room, Direct: invite.IsDirect}); len(unlisted) > 0 {
				return unlisted, nil
			}
			return nil, c.tryJoin(ctx, room)
		}
	}
	return nil, nil
}

// tryJoin gives up on a room that the server refuses or cannot reach, but not when it
// only asks for patience.
func (c *client) tryJoin(ctx context.Context, room string) error {
	err := c.join(ctx, room)
	if outcome, _ := adapters.OutcomeOf(err); rest.Status(err) != 0 && outcome != adapters.TryAgain {
		return nil
	}
	return err
}
