import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Instant;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** Publishes the persistent message that Rowrelay does for each change, and has it confirmed. */
final class QueueSink implements Sink {
  private static final JsonFactory JSON = new JsonFactory();
  private static final int PERSISTENT = 2;

  private final Channel channel;
  private final String exchange;
  private final String database;
  private final ByteArrayOutputStream body = new ByteArrayOutputStream();

  /** Holds the numbers of the confirmed messages, which start at 1. */
  private final BitSet confirmed = new BitSet();

  private int firstUnconfirmed = 1;

  QueueSink(String broker, String exchange, String database) throws Exception {
    var factory = new ConnectionFactory();
    factory.setUri(broker);
    // The blocking writer flushes after every message.
    factory.useNio();
    channel = factory.newConnection().createChannel();
    channel.confirmSelect();
    channel.addConfirmListener(
        this::confirm, (number, multiple) -> Racer.fail(new IOException("a message was refused")));
    this.exchange = exchange;
    this.database = database;
  }

  @Override
  public Racer.Step send(List<Hotel> hotels) throws IOException {
    String time = Instant.now().toString();
    for (Hotel hotel : hotels) {
      String id = new UUID(hotel.version(), hotel.id()).toString();
      var properties =
          new AMQP.BasicProperties.Builder()
              .deliveryMode(PERSISTENT)
              .messageId(id)
              .contentType("application/cloudevents+json")
              .headers(Map.of("rowrelay-version", Long.toString(hotel.version())))
              .build();
      body.reset();
      try (JsonGenerator json = JSON.createGenerator(body)) {
        writeEvent(json, hotel, id, time);
      }
      channel.basicPublish(
          exchange, "tb_hotel.common.insert", true, properties, body.toByteArray());
    }
    long next = channel.getNextPublishSeqNo();
    return () -> awaitConfirmsBefore(next);
  }

  @Override
  public void close() throws IOException {
    channel.getConnection().close();
  }

  private synchronized void confirm(long number, boolean multiple) {
    confirmed.set(multiple ? 1 : (int) number, (int) number + 1);
    firstUnconfirmed = confirmed.nextClearBit(firstUnconfirmed);
    notifyAll();
  }

  private synchronized void awaitConfirmsBefore(long number) throws InterruptedException {
    while (firstUnconfirmed < number) {
      wait();
    }
  }

  private void writeEvent(JsonGenerator json, Hotel hotel, String id, String time)
      throws IOException {
    final String key = Long.toString(hotel.id());
    final String version = Long.toString(hotel.version());
    json.writeStartObject();
    json.writeStringField("specversion", "1.0");
    json.writeStringField("id", id);
    json.writeStringField("source", "/rowrelay/" + database + "/tb_hotel");
    json.writeStringField("type", "rowrelay.insert");
    json.writeStringField("subject", key);
    json.writeStringField("time", time);
    json.writeStringField("datacontenttype", "application/json");
    json.writeStringField("sequence", "0".repeat(20 - version.length()) + version);
    json.writeObjectFieldStart("data");
    json.writeStringField("schema", database);
    json.writeStringField("table", "tb_hotel");
    json.writeStringField("key", key);
    json.writeStringField("op", "insert");
    json.writeStringField("tier", "common");
    json.writeNumberField("version", hotel.version());
    json.writeNullField("old");
    json.writeObjectFieldStart("row");
    hotel.writeSharedFields(json);
    json.writeStringField("star_name", hotel.starName());
    json.writeStringField("latitude", hotel.latitude());
    json.writeStringField("longitude", hotel.longitude());
    json.writeNumberField("is_ad", hotel.isAd());
    json.writeEndObject();
    json.writeEndObject();
    json.writeEndObject();
  }
}
