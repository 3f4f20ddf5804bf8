package message

import "github.com/tidings-mq/tidings/internal/wire/openwire"

func openWireBody(w *openwire.Message) (Body, error) {
	data, err := w.Body()
	if err != nil {
		return Body{}, err
	}
	switch w.Kind {
	case openwire.TypeTextMessage:
		text, err := openwire.ReadLongText(data)
		return Body{Kind: TextBody, Data: text}, err
	case openwire.TypeBytesMessage:
		return Body{Kind: BytesBody, Data: data}, nil
	case openwire.TypeObjectMessage:
		return Body{Kind: ObjectBody, Data: data}, nil
	case openwire.TypeMapMessage:
		entries, err := openwire.ReadMap(data)
		return Body{Kind: MapBody, Map: fromOpenWireMap(entries)}, err
	case openwire.TypeStreamMessage:
		values, err := openwire.ReadStream(data)
		return Body{Kind: StreamBody, Stream: convertEach(values, fromOpenWireValue)}, err
	default:
		return Body{}, nil
	}
}

func setOpenWireBody(w *openwire.Message, body *Body) (err error) {
	switch body.Kind {
	case NoBody:
		w.Kind = openwire.TypePlainMessage
	case TextBody:
		w.Kind = openwire.TypeTextMessage
		if body.Data != nil {
			w.Content = openwire.AppendLongText(nil, body.Data)
		}
	case BytesBody:
		w.Kind, w.Content = openwire.TypeBytesMessage, body.Data
	case ObjectBody:
		w.Kind = openwire.TypeObjectMessage
		if len(body.Data) > 0 { // clients read a null object from no content, not from empty content
			w.Content = body.Data
		}
	case MapBody:
		w.Kind = openwire.TypeMapMessage
		w.Content, err = openwire.AppendMap(nil, toOpenWireMap(body.Map))
	case StreamBody:
		w.Kind = openwire.TypeStreamMessage
		w.Content, err = openwire.AppendStream(nil, convertEach(body.Stream, toOpenWireValue))
	}
	return err
}

func fromOpenWireMap(entries []openwire.Entry) []Property {
	return convertEach(entries, func(e openwire.Entry) Property {
		return Property{e.Name, fromOpenWireValue(e.Value)}
	})
}

func fromOpenWireValue(value any) any {
	switch v := value.(type) {
	case openwire.Char:
		return Char(v)
	case []openwire.Entry:
		return fromOpenWireMap(v)
	case []any:
		return convertEach(v, fromOpenWireValue)
	}
	return value
}

func toOpenWireMap(properties []Property) []openwire.Entry {
	return convertEach(properties, func(p Property) openwire.Entry {
		return openwire.Entry{Name: p.Name, Value: toOpenWireValue(p.Value)}
	})
}

func toOpenWireValue(value any) any {
	switch v := value.(type) {
	case Char:
		return openwire.Char(v)
	case []Property:
		return toOpenWireMap(v)
	case []any:
		return convertEach(v, toOpenWireValue)
	}
	return value
}

func convertEach[From, To any](values []From, convert func(From) To) []To {
	var converted []To
	for _, v := range values {
		converted = append(converted, convert(v))
	}
	return converted
}
