import com.alibaba.otter.canal.instance.core.CanalInstance;
import com.alibaba.otter.canal.instance.manager.CanalInstanceWithManager;
import com.alibaba.otter.canal.instance.manager.model.Canal;
import com.alibaba.otter.canal.instance.manager.model.CanalParameter;
import com.alibaba.otter.canal.server.embedded.CanalServerWithEmbedded;
import com.alibaba.otter.canal.server.netty.CanalServerWithNetty;
import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A real Canal server, with the settings of its shipped canal.properties, less the history of table
 * definitions. The arguments are its port, MySQL's port, and its account's name, which is also the
 * password.
 */
final class CanalServer extends Driven {
  private final CanalServerWithEmbedded server = CanalServerWithEmbedded.instance();
  private final Map<String, CanalInstance> destinations = new HashMap<>();
  private final String[] arguments;
  private long lastId = 1000;

  private CanalServer(String[] arguments) {
    this.arguments = arguments;
  }

  public static void main(String[] arguments) throws Exception {
    var canal = new CanalServer(arguments);
    canal.server.setCanalInstanceGenerator(canal.destinations::remove);
    var listener = CanalServerWithNetty.instance();
    listener.setIp("127.0.0.1");
    listener.setPort(Integer.parseInt(arguments[0]));
    listener.start();
    canal.serve();
  }

  @Override
  Object call(String name, JsonArray with) {
    String destination = with.get(0).getAsString();
    switch (name) {
      case "start" -> {
        var canal = new Canal();
        canal.setId(++lastId);
        canal.setName(destination);
        int mysqlPort = Integer.parseInt(arguments[1]);
        JsonObject position = with.get(2).getAsJsonObject();
        canal.setCanalParameter(settings(mysqlPort, arguments[2], lastId, position));
        String filter = with.get(1).getAsString();
        destinations.put(destination, new CanalInstanceWithManager(canal, filter));
        server.start(destination);
      }
      case "stop" -> server.stop(destination);
      default -> throw new IllegalArgumentException("there is no call " + name);
    }
    return true;
  }

  static CanalParameter settings(int mysqlPort, String account, long id, JsonObject position) {
    var settings = new CanalParameter();
    settings.setDbAddresses(List.of(new InetSocketAddress("127.0.0.1", mysqlPort)));
    settings.setDbUsername(account);
    settings.setDbPassword(account);
    settings.setSlaveId(id);
    settings.setPositions(List.of(position.toString()));
    settings.setGtidEnable(position.has("gtid"));
    settings.setSourcingType(CanalParameter.SourcingType.MYSQL);
    settings.setMetaMode(CanalParameter.MetaMode.MEMORY);
    settings.setIndexMode(CanalParameter.IndexMode.MEMORY);
    settings.setStorageBatchMode(CanalParameter.BatchMode.MEMSIZE);
    settings.setMemoryStorageBufferSize(16384);
    settings.setMemoryStorageBufferMemUnit(1024);
    settings.setMemoryStorageRawEntry(true);
    settings.setTransactionSize(1024);
    settings.setReceiveBufferSize(16384);
    settings.setSendBufferSize(16384);
    settings.setParallel(true);
    settings.setDetectingEnable(false);
    settings.setTsdbEnable(false);
    return settings;
  }
}
