package selector

import "slices"

// maxScannedItems is the size up to which a set does without a map.
const maxScannedItems = 8

// A set adds and removes in constant time and, unlike a map, lists its items in
// an order that depends only on its history.
type set[T comparable] struct {
	items     []T
	positions map[T]int
}

func (s *set[T]) position(item T) int {
	if s.positions == nil {
		return slices.Index(s.items, item)
	}
	if i, ok := s.positions[item]; ok {
		return i
	}
	return -1
}

// add reports whether the item is new.
func (s *set[T]) add(item T) bool {
	if s.position(item) >= 0 {
		return false
	}
	s.items = append(s.items, item)
	if s.positions == nil && len(s.items) > maxScannedItems {
		s.positions = map[T]int{}
	}
	for i := len(s.positions); s.positions != nil && i < len(s.items); i++ {
		s.positions[s.items[i]] = i
	}
	return true
}

// remove reports whether the item was there.
func (s *set[T]) remove(item T) bool {
	i, last := s.position(item), len(s.items)-1
	if i < 0 {
		return false
	}
	s.items[i] = s.items[last]
	if s.positions != nil {
		s.positions[s.items[i]] = i
		delete(s.positions, item)
	}
	s.items = slices.Delete(s.items, last, last+1)
	return true
}
