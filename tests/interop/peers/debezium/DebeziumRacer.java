import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.DebeziumEngine.RecordCommitter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Debezium's embedded engine, with no converter and no Kafka. The argument is the folder in which
 * it keeps its offsets and its history of table definitions.
 */
final class DebeziumRacer extends Racer {
  private static final List<String> FILES = List.of("offsets", "history");

  private final Path folder;
  private Path marked;
  private int lastId = 3000;
  private DebeziumEngine<?> engine;
  private Thread reader;

  private DebeziumRacer(Path folder) {
    this.folder = folder;
  }

  public static void main(String[] arguments) throws Exception {
    new DebeziumRacer(Path.of(arguments[0])).serve();
  }

  /** The heartbeat that follows the reading of the definitions has the offset to save. */
  @Override
  void mark(Source source) throws Exception {
    marked = Files.createTempDirectory(folder, "mark");
    Properties settings = settings(source, marked);
    settings.setProperty("heartbeat.interval.ms", "100");
    settings.setProperty("poll.interval.ms", "10");
    settings.setProperty("offset.flush.interval.ms", "0");
    var saved = new CountDownLatch(1);
    run(
        settings,
        (events, committer) -> {
          acknowledge(events, committer);
          saved.countDown();
        });
    saved.await();
    stop();
  }

  @Override
  void start(Lap lap) throws IOException {
    Path state = Files.createTempDirectory(folder, "lap");
    Properties settings = settings(lap.source(), state);
    if (lap.isLoad()) {
      settings.setProperty("snapshot.mode", "initial");
    } else {
      for (String file : FILES) {
        Files.copy(marked.resolve(file), state.resolve(file));
      }
    }
    settings.setProperty("max.batch.size", Integer.toString(lap.batchRows()));
    settings.setProperty("max.queue.size", Integer.toString(lap.batchRows() * 4));
    settings.setProperty("poll.interval.ms", Integer.toString(lap.lingerMillis()));
    run(
        settings,
        (events, committer) -> {
          try {
            deliver(hotels(events), () -> acknowledge(events, committer));
          } catch (Exception error) {
            fail(error);
          }
        });
  }

  @Override
  void stop() throws Exception {
    engine.close();
    reader.join();
  }

  private void run(
      Properties settings,
      DebeziumEngine.ChangeConsumer<ChangeEvent<SourceRecord, SourceRecord>> consumer) {
    DebeziumEngine.CompletionCallback onEnd =
        (isSuccess, message, error) -> {
          if (!isSuccess) {
            fail(new IllegalStateException(message, error));
          }
        };
    engine =
        DebeziumEngine.create(Connect.class)
            .using(settings)
            .using(onEnd)
            .notifying(consumer)
            .build();
    reader = inBackground(engine::run);
  }

  private Properties settings(Source source, Path state) {
    var settings = new Properties();
    settings.setProperty("name", "race");
    settings.setProperty("topic.prefix", "race");
    settings.setProperty("connector.class", "io.debezium.connector.mysql.MySqlConnector");
    settings.setProperty("database.hostname", "127.0.0.1");
    settings.setProperty("database.port", Integer.toString(source.port()));
    settings.setProperty("database.user", source.database());
    settings.setProperty("database.password", source.database());
    settings.setProperty("database.server.id", Integer.toString(++lastId));
    settings.setProperty("database.ssl.mode", "disabled");
    settings.setProperty("database.include.list", source.database());
    settings.setProperty("table.include.list", source.database() + "\\.tb_hotel");
    settings.setProperty("snapshot.mode", "no_data");
    settings.setProperty("snapshot.locking.mode", "none");
    settings.setProperty("offset.storage.file.filename", state.resolve("offsets").toString());
    String history = "schema.history.internal";
    settings.setProperty(history, "io.debezium.storage.file.history.FileSchemaHistory");
    settings.setProperty(history + ".file.filename", state.resolve("history").toString());
    settings.setProperty(history + ".store.only.captured.tables.ddl", "true");
    settings.setProperty(history + ".store.only.captured.databases.ddl", "true");
    // These turn off work that the sinks have no use for.
    settings.setProperty("include.schema.changes", "false");
    settings.setProperty("extended.headers.enabled", "false");
    settings.setProperty("statistics.metrics.enabled", "false");
    return settings;
  }

  /** The offset of a batch's last event covers the others. */
  private static <E> void acknowledge(List<E> events, RecordCommitter<E> committer)
      throws InterruptedException {
    if (!events.isEmpty()) {
      committer.markProcessed(events.get(events.size() - 1));
    }
    committer.markBatchFinished();
  }

  private static List<Hotel> hotels(List<ChangeEvent<SourceRecord, SourceRecord>> events) {
    var hotels = new ArrayList<Hotel>(events.size());
    for (var event : events) {
      var change = (Struct) event.value().value();
      if (change.schema().field("after") != null) {
        var source = (Struct) change.get("source");
        long version = Hotel.version((String) source.get("file"), (Long) source.get("pos"));
        hotels.add(hotel(version, (Struct) change.get("after")));
      }
    }
    return hotels;
  }

  private static Hotel hotel(long version, Struct row) {
    return new Hotel(
        version,
        (Long) row.get("id"),
        (String) row.get("name"),
        (String) row.get("address"),
        (Integer) row.get("price"),
        (Integer) row.get("score"),
        (String) row.get("brand"),
        (String) row.get("city"),
        (String) row.get("star_name"),
        (String) row.get("business"),
        (String) row.get("latitude"),
        (String) row.get("longitude"),
        (String) row.get("pic"),
        (Byte) row.get("is_ad"));
  }
}
