package tidings.across;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/** A message of each kind, and a description of one that is the same in every client. */
final class Samples {
    static final List<String> KINDS = List.of("none", "text", "bytes", "map", "stream", "object");

    private static final byte[] BYTES = {0, -1};
    private static final long BEYOND_DOUBLE = 9007199254740993L;
    private static final List<Object> ITEMS =
            List.of(true, (byte) -1, (short) 2, 3, BEYOND_DOUBLE, 1.5f, 2.0, "é", BYTES, 'c');
    private static final Map<String, Object> PROPERTIES = new TreeMap<>(Map.of(
            "aBoolean", true, "aByte", (byte) -1, "aShort", (short) 2, "anInt", 3, "aLong", BEYOND_DOUBLE,
            "aFloat", 1.5f, "aDouble", 2.0, "aString", "a:b\\c é"));

    private Samples() { }

    static Message create(Session session, String kind) throws JMSException {
        Message message = switch (kind) {
            case "text" -> session.createTextMessage("grüß 😀\0!");
            case "bytes" -> session.createBytesMessage();
            case "map" -> session.createMapMessage();
            case "stream" -> session.createStreamMessage();
            case "object" -> session.createObjectMessage("opaque");
            default -> session.createMessage();
        };
        if (message instanceof BytesMessage bytes) {
            bytes.writeBytes(BYTES);
        }
        for (int i = 0; i < ITEMS.size(); i++) {
            if (message instanceof MapMessage map) {
                map.setObject(Integer.toString(i), ITEMS.get(i));
            } else if (message instanceof StreamMessage stream) {
                stream.writeObject(ITEMS.get(i));
            }
        }
        for (Map.Entry<String, Object> property : PROPERTIES.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        message.setJMSType(kind);
        message.setJMSCorrelationID("c-1");
        message.setJMSReplyTo(session.createTopic("answers"));
        message.setStringProperty("JMSXGroupID", "g");
        message.setIntProperty("JMSXGroupSeq", 3);
        return message;
    }

    static String describe(Message message) throws JMSException, IOException {
        List<String> parts = new ArrayList<>(List.of(
                "message-id=" + message.getJMSMessageID(),
                "correlation-id=" + message.getJMSCorrelationID(),
                "type=" + message.getJMSType(),
                "priority=" + message.getJMSPriority(),
                "persistent=" + (message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT),
                "expires=" + message.getJMSExpiration(),
                "timestamp=" + message.getJMSTimestamp(),
                "reply-to=/topic/" + ((Topic) message.getJMSReplyTo()).getTopicName(),
                "JMSXGroupID=" + message.getStringProperty("JMSXGroupID"),
                "JMSXGroupSeq=" + message.getIntProperty("JMSXGroupSeq")));
        for (String name : PROPERTIES.keySet()) {
            parts.add(name + "=" + describeValue(message.getObjectProperty(name)));
        }
        parts.add(describeBody(message));
        return String.join(" ", parts);
    }

    private static String describeBody(Message message) throws JMSException, IOException {
        if (message instanceof TextMessage text) {
            return "text " + base64(text.getText().getBytes(StandardCharsets.UTF_8));
        }
        if (message instanceof BytesMessage bytes) {
            bytes.reset();
            byte[] content = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(content);
            return "bytes " + base64(content);
        }
        if (message instanceof ObjectMessage object) {
            ByteArrayOutputStream serialised = new ByteArrayOutputStream();
            try (ObjectOutputStream out = new ObjectOutputStream(serialised)) {
                out.writeObject(object.getObject());
            }
            return "object " + base64(serialised.toByteArray());
        }
        if (message instanceof MapMessage map) {
            Map<String, Object> entries = new TreeMap<>();
            for (var names = map.getMapNames(); names.hasMoreElements();) {
                String name = (String) names.nextElement();
                entries.put(name, map.getObject(name));
            }
            return describeItems("map", entries);
        }
        return message instanceof StreamMessage stream ? describeItems("stream", itemsOf(stream)) : "none ";
    }

    private static Map<String, Object> itemsOf(StreamMessage stream) throws JMSException {
        Map<String, Object> items = new TreeMap<>();
        stream.reset();
        try {
            while (true) {
                items.put(Integer.toString(items.size()), stream.readObject());
            }
        } catch (MessageEOFException end) {
            return items;
        }
    }

    private static String describeItems(String kind, Map<String, Object> items) {
        StringBuilder text = new StringBuilder(kind);
        items.forEach((name, value) -> text.append(' ').append(name).append('=').append(describeValue(value)));
        return text.toString();
    }

    private static String describeValue(Object value) {
        if (value instanceof byte[] bytes) {
            return "bytes:" + base64(bytes);
        }
        String type = value.getClass().getSimpleName().toLowerCase(Locale.ROOT);
        return Map.of("integer", "int", "character", "char").getOrDefault(type, type) + ":" + value;
    }

    private static String base64(byte[] bytes) {
        return Base64.getEncoder().encodeToString(bytes);
    }
}
