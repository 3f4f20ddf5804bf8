package engine

// Recall withdraws the consumer's credit and returns, uncounted, the deliveries from a
// tag on, which its client never got. It reports the last tag of those. Returning them
// all at once keeps a later one from overtaking.
func (k *Consumer) Recall(from uint64) (last uint64) {
	e := k.conn.engine
	e.lock()
	defer e.unlock()
	k.limit = k.tag
	for tag := from; tag <= k.tag; tag++ {
		if f, ok := k.withdraw(tag); ok {
			f.putBack(0)
		}
	}
	return k.tag
}
