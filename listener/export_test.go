package listener

// Draining reports whether the container has stopped taking messages.
func (c *Container) Draining() bool { return c.running.Load().receiving.Err() != nil }
