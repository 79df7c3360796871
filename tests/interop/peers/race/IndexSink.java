import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Sends each batch as one bulk request, with external versions and Rowrelay's documents. */
final class IndexSink implements Sink {
  private static final JsonFactory JSON = new JsonFactory().setRootValueSeparator(null);

  private final ExecutorService senders = Executors.newCachedThreadPool();
  private final URL bulk;

  IndexSink(String index) throws IOException {
    bulk = new URL(index + "/_bulk?filter_path=errors");
  }

  @Override
  public Racer.Step send(List<Hotel> hotels) throws IOException {
    var body = new ByteArrayOutputStream(hotels.size() * 400);
    try (JsonGenerator json = JSON.createGenerator(body)) {
      for (Hotel hotel : hotels) {
        writeAction(json, hotel);
        json.writeRaw('\n');
        writeDocument(json, hotel);
        json.writeRaw('\n');
      }
    }
    return senders.submit(() -> post(body))::get;
  }

  @Override
  public void close() {
    senders.shutdown();
  }

  private Void post(ByteArrayOutputStream body) throws IOException {
    var request = (HttpURLConnection) bulk.openConnection();
    request.setRequestProperty("Content-Type", "application/x-ndjson");
    request.setDoOutput(true);
    try (var output = request.getOutputStream()) {
      body.writeTo(output);
    }
    try (var input = request.getInputStream()) {
      String reply = new String(input.readAllBytes(), StandardCharsets.UTF_8);
      if (!reply.equals("{\"errors\":false}")) {
        throw new IOException("the search server answered " + reply);
      }
    }
    return null;
  }

  private static void writeAction(JsonGenerator json, Hotel hotel) throws IOException {
    json.writeStartObject();
    json.writeObjectFieldStart("index");
    json.writeStringField("_id", Long.toString(hotel.id()));
    json.writeNumberField("version", hotel.version());
    json.writeStringField("version_type", "external");
    json.writeEndObject();
    json.writeEndObject();
  }

  private static void writeDocument(JsonGenerator json, Hotel hotel) throws IOException {
    json.writeStartObject();
    hotel.writeSharedFields(json);
    json.writeStringField("starName", hotel.starName());
    json.writeBooleanField("isAD", hotel.isAd() != 0);
    json.writeStringField("location", hotel.latitude() + ", " + hotel.longitude());
    json.writeEndObject();
  }
}
