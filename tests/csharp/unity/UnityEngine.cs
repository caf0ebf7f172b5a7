// The members of UnityEngine that the package uses. Only what the tests play through has behaviour.
using System;
using System.Collections.Generic;
using System.Linq;

namespace UnityEngine
{
    public class Object
    {
        public string name = "Object";
    }

    public class TextAsset : Object
    {
        public TextAsset(string text) => this.text = text;
        public string text { get; }
    }

    public class GameObject : Object
    {
        readonly List<Component> components = new List<Component>();

        public Transform transform { get; } = new Transform();
        public static GameObject CreatePrimitive(PrimitiveType type) => new GameObject();
        public T GetComponent<T>() => components.OfType<T>().FirstOrDefault();

        public T AddComponent<T>() where T : Component, new()
        {
            var component = new T { gameObject = this };
            components.Add(component);
            return component;
        }

        public T[] GetComponents<T>() => components.OfType<T>().ToArray();
    }

    public class Component : Object
    {
        public GameObject gameObject { get; internal set; }
        public Transform transform => gameObject.transform;
        public T GetComponent<T>() => gameObject.GetComponent<T>();
        public T GetComponentInParent<T>() => GetComponent<T>();
    }

    public class MonoBehaviour : Component { }

    public class Transform : Component
    {
        public Vector3 position, localScale;
    }

    public struct Vector3
    {
        public float x, y, z;

        public Vector3(float x, float y, float z)
        {
            this.x = x;
            this.y = y;
            this.z = z;
        }

        public static Vector3 operator +(Vector3 a, Vector3 b) => new Vector3(a.x + b.x, a.y + b.y, a.z + b.z);
        public static Vector3 operator -(Vector3 a, Vector3 b) => a + b * -1;
        public static Vector3 operator *(Vector3 a, float d) => new Vector3(a.x * d, a.y * d, a.z * d);
    }

    public enum PrimitiveType { Capsule }

    public static class Time
    {
        public static float fixedDeltaTime => 0.02f;
    }

    public static class Debug
    {
        public static Action<object> Warned;
        public static void LogWarning(object message, Object context) => Warned(message);
    }

    public static class GUILayout
    {
        public static Func<string, bool> Pressed;
        public static bool Button(string text) => Pressed(text);
    }

    public class SerializeField : Attribute { }
    public class HideInInspector : Attribute { }
    public class DisallowMultipleComponent : Attribute { }

    public class TooltipAttribute : Attribute
    {
        public TooltipAttribute(string tooltip) { }
    }

    public class AddComponentMenu : Attribute
    {
        public AddComponentMenu(string menuName) { }
    }

    public class RequireComponent : Attribute
    {
        public RequireComponent(Type requiredComponent) { }
    }
}

namespace Unity.Collections
{
    public struct NativeArray<T> where T : struct
    {
        public struct ReadOnly
        {
            public T[] Items;
        }

        public static void Copy(ReadOnly src, T[] dst, int length) => Array.Copy(src.Items, dst, length);
    }
}
