// The members that the package uses of Sentis 2.1, which Inference Engine 2.x has under another namespace.
// A test supplies the model's arithmetic through `Model.Run`.
using System;
using System.Collections.Generic;
using Unity.Collections;

#if INFERENCE_ENGINE
namespace Unity.InferenceEngine
#else
namespace Unity.Sentis
#endif
{
    public enum BackendType { CPU }

    public class ModelAsset : UnityEngine.Object
    {
        public Model Model;
    }

    public static class ModelLoader
    {
        public static Model Load(ModelAsset modelAsset) => modelAsset.Model;
    }

    public class Model
    {
        public struct Input
        {
            public string name;
            public DynamicTensorShape shape;
        }

        public List<Input> inputs = new List<Input>();
        public Func<Dictionary<string, Tensor>, Dictionary<string, Tensor>> Run;
    }

    public struct DynamicTensorShape
    {
        public int[] Lengths;
        public int[] ToIntArray() => Lengths;
    }

    public struct TensorShape
    {
        public readonly int[] Lengths;

        public TensorShape(int d0) => Lengths = new[] { d0 };
        public TensorShape(int[] shape) => Lengths = shape;

        public int length
        {
            get
            {
                var product = 1;
                foreach (var side in Lengths)
                    product *= side;
                return product;
            }
        }
    }

    public abstract class Tensor : IDisposable
    {
        /// <summary>Tensors and workers that were made and not disposed of, less those that a worker owns.</summary>
        public static int Undisposed;

        public TensorShape shape { get; protected set; }
        public void CompleteAllPendingOperations() { }
        public void Dispose() => Undisposed--;
    }

    public class Tensor<T> : Tensor where T : struct
    {
        readonly T[] items;

        public Tensor(TensorShape shape) : this(shape, new T[shape.length]) => Undisposed++;

        public Tensor(TensorShape shape, T[] srcData)
        {
            this.shape = shape;
            items = srcData;
        }

        public T this[int d0] => items[d0];
        public void Upload(T[] srcData) => srcData.CopyTo(items, 0);
        public NativeArray<T>.ReadOnly AsReadOnlyNativeArray() => new NativeArray<T>.ReadOnly { Items = items };

        public void Reshape(TensorShape shape) =>
            this.shape = shape.length <= items.Length ? shape : throw new ArgumentException("It does not fit.");
    }

    public class Worker : IDisposable
    {
        readonly Model model;
        readonly Dictionary<string, Tensor> inputs = new Dictionary<string, Tensor>();
        Dictionary<string, Tensor> outputs;

        public Worker(Model model, BackendType backendType)
        {
            this.model = model;
            Tensor.Undisposed++;
        }

        public void SetInput(string name, Tensor input) => inputs[name] = input;
        public void Schedule() => outputs = model.Run(inputs);
        public Tensor PeekOutput(string name) => outputs[name];
        public void Dispose() => Tensor.Undisposed--;
    }
}
