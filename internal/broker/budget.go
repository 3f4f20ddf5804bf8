package broker

import (
	"slices"
	"sync"
)

// These divide the memory limit.
const (
	// messageShare leaves room for a message of the largest size arriving, leaving and
	// in the cache, with the copies that buffers and conversion make.
	messageShare = 8
	budgetShare  = 16
	// maxBudgetBytes is enough to keep any disk busy.
	maxBudgetBytes = 512 << 20
)

func (b *Broker) sizeBudgets(memoryBytes int64) {
	bytes := int(min(memoryBytes/budgetShare, maxBudgetBytes))
	b.Arriving.SetLimit(bytes)
	b.Leaving.SetLimit(bytes)
}

// SpoolDirectory returns where large messages may wait for slow consumers.
func (b *Broker) SpoolDirectory() string { return b.rules.Load().SpoolDirectory }

// A Budget shares memory between the connections that are moving large messages.
//
// The oldest claim is always granted, so that one message at a time gets through
// whatever its size. The others are granted, oldest first, while they fit the limit
// together. The memory in use is thus at most the limit plus one message.
type Budget struct {
	mu     sync.Mutex
	limit  int
	claims []*Claim // oldest first
}

// A Claim is one connection's part of a [Budget]. The budget's lock guards it.
type Claim struct {
	budget       *Budget
	granted      func()
	held, wanted int
}

// SetLimit changes the bytes that claims behind the oldest may hold together.
func (b *Budget) SetLimit(bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = bytes
	b.grant(nil)
}

// Claim joins the line with no bytes. Granted runs, under the budget's lock, when a
// [Claim.Grow] that had to wait has succeeded.
func (b *Budget) Claim(granted func()) *Claim {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := &Claim{budget: b, granted: granted}
	b.claims = append(b.claims, c)
	return c
}

// grant tells all but the caller what they have been given.
func (b *Budget) grant(caller *Claim) {
	free := b.limit
	for _, c := range b.claims[min(1, len(b.claims)):] {
		free -= c.held
	}
	for i, c := range b.claims {
		more := c.wanted - c.held
		if more == 0 || i > 0 && more > free {
			continue
		}
		if c.held = c.wanted; i > 0 {
			free -= more
		}
		if c != caller {
			c.granted()
		}
	}
}

// Grow asks for at least so many bytes in all, and reports whether it has them.
func (c *Claim) Grow(bytes int) bool {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	if bytes > c.wanted {
		c.wanted = bytes
		c.budget.grant(c)
	}
	return c.held == c.wanted
}

// Waits reports whether the claim has yet to get what it asked for.
func (c *Claim) Waits() bool {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return c.waits()
}

func (c *Claim) waits() bool { return c.held < c.wanted }

// IsInTheWay reports whether the claim has its bytes while another waits.
func (c *Claim) IsInTheWay() bool {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return !c.waits() && slices.ContainsFunc(c.budget.claims, (*Claim).waits)
}

// Release gives the bytes back and leaves the line.
func (c *Claim) Release() {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.claims = slices.DeleteFunc(b.claims, func(other *Claim) bool { return other == c })
	b.grant(nil)
}
