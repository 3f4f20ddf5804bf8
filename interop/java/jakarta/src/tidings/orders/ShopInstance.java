package tidings.orders;

import static jakarta.jms.Session.SESSION_TRANSACTED;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import tidings.support.Flavour;
import tidings.support.Options;

/**
 * One instance of an application with two listeners on the topic of orders. Each sends a receipt in the transaction
 * that takes the order. The process runs until it is killed or its standard input closes.
 */
public final class ShopInstance {
    static final String ORDERS = "VirtualTopic.ep.orders";
    static final List<String> LISTENERS = List.of("OrderConfirmation", "OrderShipment");

    private static final int ORDERS_PER_TRANSACTION = 20;

    private ShopInstance() {
    }

    /** Takes the flavour of client and the broker's address. */
    public static void main(String[] arguments) throws JMSException, IOException {
        Flavour flavour = Flavour.named(arguments[0]);
        Connection connection = flavour.factory(arguments[1], new Options().failover()).createConnection();
        connection.start();
        for (String listener : LISTENERS) {
            Session session = connection.createSession(SESSION_TRANSACTED);
            MessageConsumer orders = subscribe(flavour, session, listener);
            MessageProducer receipts = session.createProducer(session.createQueue(receiptsOf(listener)));
            new Thread(() -> listen(session, orders, receipts)).start();
        }
        System.out.println("listening");
        System.in.transferTo(OutputStream.nullOutputStream());
        System.exit(0);
    }

    static String receiptsOf(String listener) {
        return "receipts." + listener;
    }

    /** Competes for a listener's orders in the way that the client has for it. */
    static MessageConsumer subscribe(Flavour flavour, Session session, String listener) throws JMSException {
        if (flavour == Flavour.QPID) {
            return session.createSharedDurableConsumer(session.createTopic(ORDERS), listener);
        }
        return session.createConsumer(session.createQueue("Consumer." + listener + "." + ORDERS));
    }

    private static void listen(Session session, MessageConsumer orders, MessageProducer receipts) {
        while (true) {
            try {
                takeOrders(session, orders, receipts);
                session.commit();
            } catch (JMSException e) {
                System.err.println("the orders that were not taken will come again: " + e.getMessage());
                rollBack(session);
            }
        }
    }

    private static void rollBack(Session session) {
        try {
            session.rollback();
        } catch (JMSException e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private static void takeOrders(Session session, MessageConsumer orders, MessageProducer receipts)
            throws JMSException {
        Message order = orders.receive();
        for (int taken = 1; order != null; taken++) {
            receipts.send(session.createTextMessage(((TextMessage) order).getText()));
            order = taken < ORDERS_PER_TRANSACTION ? orders.receiveNoWait() : null;
        }
    }
}
