package admin

import (
	"errors"
	"strconv"
	"strings"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/engine"
)

var errBadCursor = errors.New("invalid cursor")

// Paging is the part of a query that picks a page.
type Paging struct {
	Cursor string `query:"cursor" doc:"The next of the page before."`
	Limit  int    `query:"limit"  default:"100" minimum:"1" maximum:"10000"`
}

// position reads the cursor, which is a decimal number.
func (p Paging) position() (uint64, error) {
	if p.Cursor == "" {
		return 0, nil
	}
	position, err := strconv.ParseUint(p.Cursor, 10, 64)
	if err != nil {
		return 0, engine.Refuse(errBadCursor, "%q is not a cursor; pass the next of an earlier page", p.Cursor)
	}
	return position, nil
}

func cursorAt(position uint64) string { return strconv.FormatUint(position, 10) }

// pageOf describes one page of a list. Its cursors are offsets.
func pageOf[From, To any](list []From, p Paging, describe func(From) To) (api.Page[To], error) {
	position, err := p.position()
	start := int(min(position, uint64(len(list))))
	end := min(start+p.Limit, len(list))
	page := api.Page[To]{Items: mapped(list[start:end], describe), Total: len(list)}
	if end < len(list) {
		page.Next = cursorAt(uint64(end))
	}
	return page, err
}

func mapped[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// Searching is the part of a query that narrows a list by name.
type Searching struct {
	Search string `query:"search" doc:"Keep the names that contain this text, in any letter case."`
}

func (s Searching) finds(name string) bool {
	return s.Search == "" || strings.Contains(strings.ToLower(name), strings.ToLower(s.Search))
}
