// A loop as someone would write it by hand, on onnxruntime-web's public API.

const ARRAYS = { float32: Float32Array, int64: BigInt64Array };

/** Gives a function that takes `count` steps from the start, and returns the last result's sum. */
export async function loop(model, description) {
  const { feeds, links, output } = JSON.parse(description);
  const session = await ort.InferenceSession.create(model);
  const filled = ([name, [type, dims, value]]) => {
    const data = new ARRAYS[type](dims.reduce((product, size) => product * size, 1));
    return [name, new ort.Tensor(type, data.fill(type === "int64" ? BigInt(value) : value), dims)];
  };
  const first = Object.fromEntries(Object.entries(feeds).map(filled));
  const pairs = Object.entries(links);
  return async (count) => {
    const inputs = { ...first };
    let results;
    for (let step = 0; step < count; step++) {
      results = await session.run(inputs);
      for (const [from, to] of pairs) inputs[to] = results[from];
    }
    return results[output].data.slice(0, 64).reduce((sum, value) => sum + value, 0);
  };
}
