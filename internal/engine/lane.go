package engine

import (
	"iter"
	"slices"
	"sort"
)

// chunkItems bounds how much an insertion in the middle of a lane has to move.
const chunkItems = 512

// A lane is an ordered map that is cheapest as a FIFO. Its chunks fill completely,
// and hold no pointers unless V does, so a backlog costs the collector nothing.
//
// Invariant: no chunk is empty.
type lane[V any] struct {
	chunks [][]item[V]
	size   int
}

type item[V any] struct {
	value V
	key   uint64
}

// find returns the place of the first item whose key is not below the given one.
func (l *lane[V]) find(key uint64) (chunk, index int) {
	if l.size == 0 || key <= l.chunks[0][0].key {
		return 0, 0
	}
	chunk = sort.Search(len(l.chunks), func(i int) bool {
		c := l.chunks[i]
		return c[len(c)-1].key >= key
	})
	if chunk == len(l.chunks) {
		return chunk, 0
	}
	c := l.chunks[chunk]
	return chunk, sort.Search(len(c), func(i int) bool { return c[i].key >= key })
}

// from returns the first item whose key is not below the given one, or nil. The
// pointer is good until the lane changes.
func (l *lane[V]) from(key uint64) *item[V] {
	chunk, index := l.find(key)
	if chunk == len(l.chunks) {
		return nil
	}
	return &l.chunks[chunk][index]
}

func (l *lane[V]) first() *item[V] { return l.from(0) }

func (l *lane[V]) get(key uint64) *V {
	if it := l.from(key); it != nil && it.key == key {
		return &it.value
	}
	return nil
}

func (l *lane[V]) put(key uint64, value V) {
	it := item[V]{value, key}
	last := len(l.chunks) - 1
	switch {
	case last < 0:
		l.chunks = append(l.chunks, append(make([]item[V], 0, 1), it))
	case key <= l.chunks[last][len(l.chunks[last])-1].key:
		l.insert(it)
		return
	case len(l.chunks[last]) >= chunkItems:
		l.chunks = append(l.chunks, append(make([]item[V], 0, chunkItems), it))
	default:
		l.chunks[last] = append(l.chunks[last], it)
	}
	l.size++
}

func (l *lane[V]) insert(it item[V]) {
	chunk, index := l.find(it.key)
	c := l.chunks[chunk]
	if c[index].key == it.key {
		c[index] = it
		return
	}
	l.size++
	c = slices.Insert(c, index, it)
	if len(c) > 2*chunkItems {
		l.chunks = slices.Insert(l.chunks, chunk+1, slices.Clone(c[chunkItems:]))
		c = slices.Clone(c[:chunkItems])
	}
	l.chunks[chunk] = c
}

func (l *lane[V]) remove(key uint64) (value V, found bool) {
	chunk, index := l.find(key)
	if chunk == len(l.chunks) || l.chunks[chunk][index].key != key {
		return value, false
	}
	c := l.chunks[chunk]
	value = c[index].value
	l.size--
	switch {
	case len(c) == 1:
		l.chunks = slices.Delete(l.chunks, chunk, chunk+1)
	case index == 0:
		c[0] = item[V]{}
		l.chunks[chunk] = c[1:]
	default:
		l.chunks[chunk] = slices.Delete(c, index, index+1)
	}
	return value, true
}

// all yields the items in order. The lane must not change meanwhile.
func (l *lane[V]) all() iter.Seq2[uint64, V] {
	return func(yield func(uint64, V) bool) {
		for _, c := range l.chunks {
			for _, it := range c {
				if !yield(it.key, it.value) {
					return
				}
			}
		}
	}
}
